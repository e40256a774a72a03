"""Recipes: the schema, and the TOML files that come with the package."""

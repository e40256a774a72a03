"""Classifiers, their tuning, the vote and the cascade."""

"""Choosing a subset of the features with a swarm."""

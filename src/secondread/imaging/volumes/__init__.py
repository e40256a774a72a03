"""Volumes and masks: reading them, and cutting out the region that a mask marks."""

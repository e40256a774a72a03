"""From an image to named numbers, one family a file."""

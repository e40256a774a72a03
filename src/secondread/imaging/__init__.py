"""Images: reading, preparing and augmenting them."""

"""The shape of a mask: its surface, mapped onto a sphere and expanded in spherical harmonics."""

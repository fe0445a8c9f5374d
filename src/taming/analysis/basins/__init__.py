"""Basins of attraction, their entropy, and the uncertainty exponent of their boundaries."""

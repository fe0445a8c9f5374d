"""Sections, exponents, continuation and basins, for any system."""

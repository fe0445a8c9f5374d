"""Prints traced functions as C, NumPy or JavaScript source."""

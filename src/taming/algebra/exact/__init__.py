"""Exact polynomials in sines and cosines, from which closed forms are made."""

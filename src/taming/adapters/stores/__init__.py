"""Databases that keep studies and runs."""

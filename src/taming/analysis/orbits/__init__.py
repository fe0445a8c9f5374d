"""Periodic orbits of maps: finding them, and continuing them through their bifurcations."""

"""Builds flows and maps from robots, Lagrangians, Hamiltonians and written equations."""

"""Connectors: one for each simulator."""

"""Frozen descriptions of robots, and the records that ports carry."""

"""Bridges into other libraries: Gymnasium and JAX. Each is an extra."""

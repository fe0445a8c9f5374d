"""Equations, native kernels, control and studies from one description of a mechanism."""

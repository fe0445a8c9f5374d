"""Flows, maps and hybrid systems, and their integrator."""

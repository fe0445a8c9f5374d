"""Studies of many runs of one system: trajectories, sections, exponents and diagrams."""

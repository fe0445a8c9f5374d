"""Studies of a map's periodic orbits and basins. The `slip-*` kinds are presets of these."""

"""Targets for a controller: motions through waypoints, tool paths, their timing, and sizing."""

"""Targets for a controller: splines through waypoints, tool paths, and motor sizing."""

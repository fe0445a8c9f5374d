"""Pictures of a system's motion: time series, and linkages in motion."""

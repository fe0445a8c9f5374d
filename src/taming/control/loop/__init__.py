"""The control loop, from a run's settings to its recorded samples."""

"""A controller on hardware: its limits, the loop by the wall clock, and its recording."""

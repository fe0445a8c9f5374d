"""Controllers, motions, the control loop and identification."""

"""Optimal control: LQR, trajectory optimisation and predictive control, all on a `Plant`."""

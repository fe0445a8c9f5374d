"""Fits inertial parameters, payloads and friction to recorded motion, and plans experiments."""

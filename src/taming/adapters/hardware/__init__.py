"""A simulated robot that runs free in another process, and the driver for it."""

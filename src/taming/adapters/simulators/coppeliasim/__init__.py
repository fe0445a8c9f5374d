"""CoppeliaSim 4.6 to 4.10, through its ZeroMQ remote API."""

"""Poincaré sections: their computation, their picture and their interactive page."""

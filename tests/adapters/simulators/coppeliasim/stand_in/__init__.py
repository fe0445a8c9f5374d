"""A test double for CoppeliaSim's remote API. It is not CoppeliaSim, and proves nothing about it.

It speaks ZMQ and CBOR to the official client over loopback, takes its physics from MuJoCo, and
has the real server's traps, so that a connector which falls into one fails a test. It imports
nothing from `taming`. `test_stand_in.py` checks it against exchanges recorded on a real 4.10.
"""

from .server import StandIn

__all__ = ["StandIn"]

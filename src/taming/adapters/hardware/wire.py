"""The datagrams between a rehearsal's robot and its driver. Each is a row of little-endian doubles.

A request is (kind, time sent, torques...). A state is (time, enabled, q..., qd..., torques...),
with torques only if the robot has sensors. Both ends are on one machine, and share its clock.
"""

import enum

import numpy as np
from numpy.typing import ArrayLike

from taming.support.arguments import Array

LOOPBACK, LARGEST = "127.0.0.1", 65_507


class Request(enum.IntEnum):
    LISTEN = 0  # Any request makes its sender the one to whom states go. This does no more.
    ENABLE = 1
    COMMAND = 2
    STOP = 3


def pack(*parts: ArrayLike) -> bytes:
    return np.hstack(parts).astype("<f8").tobytes()


def unpack(datagram: bytes) -> Array:
    return np.frombuffer(datagram, "<f8", len(datagram) // 8)

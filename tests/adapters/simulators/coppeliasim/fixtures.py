"""Servers for tests. None is ever reached at the default port."""

import os
import socket

import pytest

from tests.adapters.simulators.coppeliasim.stand_in import StandIn, models

REAL_ADDRESS = os.environ.get("TAMING_COPPELIASIM")  # Read now: fixtures change it.


@pytest.fixture
def stand_in():
    """The stand-in, with an empty scene."""
    with StandIn() as server:
        yield server


@pytest.fixture
def ur5_scene(stand_in):
    models.add_ur5(stand_in.scene)
    return stand_in


@pytest.fixture
def coppeliasim_address(stand_in, monkeypatch):
    """Make the stand-in the default server, of this process and of those that it starts."""
    monkeypatch.setenv("TAMING_COPPELIASIM", stand_in.address)
    return stand_in.address


@pytest.fixture(params=["stand-in", *(["real"] if REAL_ADDRESS else [])])
def any_address(request):
    """The stand-in, and also the real server at TAMING_COPPELIASIM if that is set."""
    return REAL_ADDRESS if request.param == "real" else request.getfixturevalue("stand_in").address


@pytest.fixture
def no_server():
    """A loopback address that is reserved, and where nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"

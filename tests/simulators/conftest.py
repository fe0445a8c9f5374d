from tests.coppeliasim.fixtures import *  # noqa: F403

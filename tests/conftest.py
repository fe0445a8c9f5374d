import importlib.util
import os
import signal

import pytest
from hypothesis import settings

# A shell's background job starts with Ctrl-C ignored, and passes that on. Tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """PyBullet has no wheel on most platforms. A test that asks for it is skipped there."""
    try:
        return (yield)
    except ImportError as error:
        if "pybullet" in str(error) and not importlib.util.find_spec("pybullet"):
            pytest.skip("PyBullet is not installed")
        raise


pytest_runtest_setup = pytest_runtest_call


@pytest.fixture(scope="session", autouse=True)
def _cache_outside_the_home_folder(tmp_path_factory):
    os.environ["TAMING_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))

import importlib.util
import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = [
    "tests.fixtures.control",
    "tests.fixtures.stores",
    "tests.fixtures.studies",
    "tests.adapters.simulators.coppeliasim.fixtures",
]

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


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs every real part, so a skip there hides a test that no longer runs."""
    report = yield
    if report.skipped and os.environ.get("CI") == "true" and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"Nothing may be skipped in CI. {report.longrepr[2]}"
    return report


pytest_make_collect_report = pytest_runtest_makereport


@pytest.fixture
def drawn(monkeypatch):
    """The matplotlib figures that were saved, by file name, so that tests can read their data."""
    from matplotlib.figure import Figure

    figures, save = {}, Figure.savefig

    def keep(figure, path, **options):
        figures[Path(path).name] = figure
        save(figure, path, **options)

    monkeypatch.setattr(Figure, "savefig", keep)
    return figures


@pytest.fixture(scope="session", autouse=True)
def _cache_outside_the_home_folder(tmp_path_factory):
    os.environ["TAMING_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))

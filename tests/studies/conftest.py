import pytest


@pytest.fixture(params=["duckdb"])
def location(request, tmp_path):
    """The address of an empty store, of each kind in turn."""
    return str(tmp_path / "studies.duckdb")

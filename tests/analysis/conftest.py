import pytest

from taming.app.scenes import RunOptions, run_scene


@pytest.fixture
def run(tmp_path):
    """Run a scene, by name or as text, into `tmp_path`. Return its summary."""

    def run(scene, *settings):
        if "\n" in scene:
            (tmp_path / "own.toml").write_text(scene, "utf-8")
            scene = str(tmp_path / "own.toml")
        options = RunOptions(out=tmp_path, quiet=True, store=str(tmp_path / "store.duckdb"))
        outcome, _ = run_scene(scene, settings, options)
        return outcome.summary | {"passed": outcome.passed}

    return run

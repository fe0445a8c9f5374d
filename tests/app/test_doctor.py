import json

import pytest
import typer
from typer.testing import CliRunner

from taming.cli.doctor import doctor
from tests.adapters.simulators.test_contract import LOCAL


def run(*arguments):
    app = typer.Typer()
    app.command()(doctor)
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def test_it_checks_every_simulator_and_the_stock_arm(stand_in):
    before = stand_in.scene.snapshot()
    done = run("--address", stand_in.address, "--json")
    report = json.loads(done.stdout)
    passed = [(s["simulator"], s["robot"]) for s in report["simulators"] if s["status"] == "passed"]
    assert (done.exit_code, report["passed"]) == (0, True)
    assert {*passed} == {("coppeliasim", "coppeliasim:/UR5")} | {
        (name, "ur5") for name in [*LOCAL, "coppeliasim"]
    }
    assert stand_in.scene.snapshot() == before


def test_a_server_that_was_asked_for_must_answer(no_server):
    done = run("--simulator", "builtin", "--simulator", "coppeliasim", "--address", no_server)
    assert done.exit_code == 3
    assert "builtin, with ur5: passed" in done.stdout
    assert "coppeliaSim.sh" in done.stdout


def test_one_that_was_not_asked_for_is_skipped(no_server, monkeypatch):
    monkeypatch.delenv("TAMING_COPPELIASIM", raising=False)
    monkeypatch.setattr("taming.adapters.simulators.coppeliasim.client.DEFAULT_HOST", no_server)
    done = run()
    assert done.exit_code == 0
    assert "coppeliasim, with ur5: skipped" in done.stdout
    assert no_server in done.stdout


@pytest.mark.parametrize(("fault", "status"), [("engine", 3), ("gravity", 1)])
def test_a_simulator_that_misbehaves_fails(stand_in, fault, status):
    def on_the_moon(name, arguments):
        stand_in.scene.gravity = [0, 0, -1.6]

    stand_in.sim.model_files.clear()
    stand_in.scene.engine_fails = fault == "engine"
    if fault == "gravity":
        stand_in.before = on_the_moon
    done = run("--simulator", "coppeliasim", "--address", stand_in.address)
    assert done.exit_code == status
    assert ("does not apply" if fault == "engine" else "FAILED holds") in done.stdout

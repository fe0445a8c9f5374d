"""Which simulators work on this machine."""

import os
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from taming.adapters.simulators.coppeliasim.client import ADDRESS_VARIABLE, Address
from taming.app.contract import DT, Finding, check_connector, contract_robot
from taming.app.robots import load
from taming.app.simulators import SIMULATORS, open_simulator
from taming.errors import MissingExtraError, ModelError, TamingError, UnreachableError
from taming.model.robot import Robot

STOCK_ARM = "coppeliasim:/UR5"


class Diagnosis(NamedTuple):
    """One simulator with one robot. `note` says which engine ran, or else why none did."""

    simulator: str
    robot: str
    status: Literal["passed", "failed", "skipped"]
    note: str = ""
    findings: Sequence[Finding] = ()
    exit_status: int = 0


def diagnose(simulators: Sequence[str], address: str | None) -> Iterator[Diagnosis]:
    """Check those named, or else all. One that is absent fails only if it was asked for."""
    Address.parse(address)
    addressed = bool(address or os.environ.get(ADDRESS_VARIABLE))
    for name in simulators or SIMULATORS:
        wanted = bool(simulators) or (addressed and name == "coppeliasim")
        yield (built := _examine(name, contract_robot(), address, wanted))
        if name == "coppeliasim" and built.findings:
            yield _examine_stock_arm(address)


def _examine(name: str, robot: Robot, address: str | None, wanted: bool) -> Diagnosis:
    label = STOCK_ARM if robot.source == STOCK_ARM else robot.name
    findings: list[Finding] = []
    try:
        with open_simulator(name, robot, dt=DT, address=address) as connector:
            wanted, note = True, getattr(connector, "details", "")
            for finding in check_connector(connector, robot):
                findings.append(finding)  # Those so far are kept if the next one raises.
    except (MissingExtraError, UnreachableError) as error:
        return _stopped(name, label, error, wanted)._replace(findings=findings)
    passed = all(finding.passed for finding in findings)
    return Diagnosis(name, label, "passed" if passed else "failed", note, findings, int(not passed))


def _examine_stock_arm(address: str | None) -> Diagnosis:
    try:
        robot = load(STOCK_ARM, address=address)
        if len(robot.joint_names) != 6:
            raise ModelError(f"The scene's UR5 has {len(robot.joint_names)} joints, not 6.")
    except (ModelError, UnreachableError) as error:
        return _stopped("coppeliasim", STOCK_ARM, error, isinstance(error, UnreachableError))
    return _examine("coppeliasim", robot, address, wanted=True)


def _stopped(name: str, robot: str, error: TamingError, wanted: bool) -> Diagnosis:
    if wanted:
        return Diagnosis(name, robot, "failed", str(error), exit_status=error.exit_status)
    return Diagnosis(name, robot, "skipped", str(error))

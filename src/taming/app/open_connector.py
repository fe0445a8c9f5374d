"""A run on a connector that the user opened, which keeps its own robot, step and even pose."""

import math
from collections.abc import Iterator
from dataclasses import replace

from taming.adapters.simulators.base import Simulator, own_copy
from taming.app.carrying import carries
from taming.control.loop.settings import RunSettings
from taming.control.loop.start import missed_start_note
from taming.control.loop.stepping import RunPlan
from taming.dynamics.compiled import Dynamics
from taming.ports.connector import Connector
from taming.support.arguments import positive


def from_reported_state(
    connector: Connector, model: Dynamics, settings: RunSettings
) -> tuple[RunPlan, list[str]]:
    """Plan from where a connector is after its `reset`, which may be unable to place the joints.

    Joints that were given no start then hold the pose that it reports. If a start was given and
    not reached, a remark says so.
    """
    reported = own_copy(connector.read(), model.robot.space)
    plan = settings.plan(model, home=reported.q)
    missed = missed_start_note(model.robot, plan.start, reported)
    return replace(plan, start=plan.start._replace(q=reported.q)), [missed] if missed else []


def ineffective_arguments(asked: RunSettings, connector: Connector, plan: RunPlan) -> Iterator[str]:
    """Yield a remark for each argument that is about opening a simulator, which is open already."""
    other_robot = not _simulates(connector, plan.simulated)
    given = {
        "simulated": asked.simulated is not None and other_robot,
        "parameters": bool(asked.parameters) and other_robot,
        "dt": asked.dt is not None and not math.isclose(positive(asked.dt, "dt"), connector.dt),
        "address": asked.address is not None,
        "gui": asked.gui,
        "world": asked.world is not None and asked.world != plan.world,
        "collisions": not asked.collisions,
    }
    kept = {
        "simulated": "robot",
        "parameters": "robot",
        "world": "world",
        "dt": f"step of {connector.dt:g} s",
    }
    for name in (name for name, is_given in given.items() if is_given):
        yield (
            f"{name}= cannot act on a connector that is already open: {connector.name} keeps its "
            f"own {kept.get(name, 'settings')}. Open the connector that way, or give a "
            "simulator's name in its place."
        )
    if isinstance(connector, Simulator) and carries(plan.target):
        yield (
            "The target's payload cannot be picked up in a simulator that is already open: "
            f"{connector.name} keeps its own robot. Give the simulator's name in its place."
        )


def _simulates(connector: Connector, wanted: Dynamics) -> bool:
    """Whether the connector is known to have been opened on this robot and its force elements."""
    if not isinstance(connector, Simulator) or (own := connector.dynamics) is None:
        return False
    return (own.robot, own.formulation.forces) == (wanted.robot, wanted.formulation.forces)

"""One step's traffic: torques out, readings back."""

import contextlib
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from taming.adapters.simulators.coppeliasim import api
from taming.adapters.simulators.coppeliasim.client import RefusedError
from taming.adapters.simulators.coppeliasim.session import Session
from taming.support.arguments import Array

# Run inside the scene, so that one call does the work of one for each joint and quantity.
_SCRIPT = """-- Made by taming for one run. It is safe to delete.
local sim = require('sim')

function send(joints, torques)
    for i, joint in ipairs(joints) do sim.setJointTargetForce(joint, torques[i]) end
    return true
end

function receive(joints, shapes)
    local values = {sim.getSimulationTime()}
    for _, get in ipairs({sim.getJointPosition, sim.getJointVelocity, sim.getJointForce}) do
        for _, joint in ipairs(joints) do values[#values + 1] = get(joint) or 0.0 end
    end
    for _, shape in ipairs(shapes) do
        for index = 0, math.maxinteger do
            local pair, _, force = sim.getContactInfo(-2, shape, index)
            if not pair or #pair == 0 then break end
            for _, x in ipairs({pair[1], pair[2], force[1], force[2], force[3]}) do
                values[#values + 1] = x
            end
        end
    end
    return values
end
"""
_GETTERS = ("getJointPosition", "getJointVelocity", "getJointForce")


class Contact(NamedTuple):
    """One point of contact, with its force [N]."""

    shape: int
    other: int
    force: Sequence[float]


class JointReadings(NamedTuple):
    t: float
    q: Array  # As the engine has it: a cyclic joint may have wrapped.
    qd: Array
    tau: Array  # The torque that was applied.
    contacts: list[Contact]


class Exchange:
    """Steps the simulation in three calls from version 4.7, and in four for each joint before.

    Make it while the simulation is stopped. It also reports the contacts of `shapes`.
    """

    def __init__(self, session: Session, joints: list[int], shapes: list[int]) -> None:
        self._session, self._joints, self._shapes = session, joints, shapes
        self._script: int | None = None
        if "createScript" in session.members:
            with contextlib.suppress(RefusedError):
                self._script = session.create("createScript", api.SIMULATION_SCRIPT, _SCRIPT)

    def step(self, tau: Array, first: bool) -> JointReadings:
        """A script cannot be called before the `first` step of a run has started it."""
        torques = tau.tolist()
        if first or not self._scripted("send", torques):
            for joint, torque in zip(self._joints, torques, strict=True):
                self._session.call("setJointTargetForce", joint, torque)
        self._session.call("step")
        t, *values = self._scripted("receive", self._shapes) or self._receive_one_by_one()
        count = 3 * len(self._joints)
        q, qd, force = np.array(values[:count], dtype=np.float64).reshape(3, -1)
        rows = (values[i : i + 5] for i in range(count, len(values), 5))
        return JointReadings(t, q, qd, -force, [Contact(a, b, f) for a, b, *f in rows])

    def _scripted(self, function: str, *arguments: Sequence[float]) -> Any:
        """Return the function's result, or None if the script cannot be used."""
        if self._script is not None:
            try:
                return self._session.call(
                    "callScriptFunction", function, self._script, self._joints, *arguments
                )
            except RefusedError:  # Scripts may be switched off. The plain calls will say if not.
                self._script = None
        return None

    def _receive_one_by_one(self) -> list[Any]:
        call = self._session.call
        values = [call(get, joint) or 0.0 for get in _GETTERS for joint in self._joints]
        for shape in self._shapes:
            for index in itertools.count():
                if not (contact := call("getContactInfo", api.ALL, shape, index)) or not contact[0]:
                    break
                values += [*contact[0], *contact[2]]
        return [call("getSimulationTime"), *values]

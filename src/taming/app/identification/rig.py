"""The simulated arm of an identification scene, and what is done with it."""

import dataclasses
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from taming.app.control import setup
from taming.app.control.keys import listed
from taming.app.control.run import Run
from taming.app.control.simulate import RunWarning, simulate
from taming.app.identification.identify import Identification, identify, recording_of
from taming.app.identification.keys import IdentificationScene
from taming.app.scenes import RunOptions
from taming.app.workflow import WorkflowFacade
from taming.control.disturbances import Noise
from taming.control.identification.excitation import excitation
from taming.control.identification.poses import static_poses
from taming.control.identification.recording import Recording
from taming.control.identification.unknowns import carrier
from taming.control.impedance import JointImpedanceController
from taming.control.trajectory import Trajectory
from taming.control.vectors import gains
from taming.control.waypoints import joint_trajectory
from taming.dynamics.compiled import Dynamics
from taming.dynamics.regressor import drive_terms
from taming.errors import InputError
from taming.model.pose import Array
from taming.model.robot import Robot
from taming.model.tree import BASE

_TRAVEL, _PAUSE = 1.5, 1.0  # [s] for each static pose.


class Rig:
    """Each run goes to a folder of its own name, and its notes to `notes`."""

    def __init__(
        self, scene: IdentificationScene, source: str, options: RunOptions, folder: Path
    ) -> None:
        names = listed(",".join(options.simulators or scene.simulator))
        if len(names) > 1:
            raise InputError(f"{source} runs in one simulator, but has {len(names)}. Choose one.")
        self._scene, self._folder, self._drives = scene, folder, drive_terms(scene.fit.drives)
        self.model, self.simulated = setup.robots(scene, source, options)
        self._dynamics = self._compiled(self.model)
        self.q0, self.notes = setup.start_of(self._dynamics, scene, source, options)
        self._tool = setup.tool_of(self.model, scene)
        self._noise = setup.noise_of(self.model, scene) or Noise()
        self._motion = self._planned()
        self._settings: dict[str, Any] = {
            "simulator": names[0] if names else None,
            "simulated": self.simulated,
            "noise": self._noise,
            "tool": self._tool,
            "address": options.address,
            "gui": options.gui,
        } | {key: getattr(scene, key) for key in ("dt", "control_dt", "torque_limits")}

    def hold(self, model: Robot, name: str) -> Run:
        dynamics = self._dynamics if model is self.model else self._compiled(model)
        return self._run(dynamics, name, q0=self.q0, target=self.q0, duration=self._scene.hold)

    def identify(self) -> Identification:
        keys = self._scene.fit
        return identify(
            self._dynamics,
            self._sensed(self._run(self._dynamics, "experiment", target=self._motion)),
            payload=keys.payload and self._tool,
            drives=self._drives,
            method=keys.method,
            cutoff=keys.cutoff,
        )

    def skeleton(self, q: Array) -> Array:
        """Return the base, the origin of each body on the way to the tool, and the tool."""
        bodies, links, i = self.model.tree.bodies, [self._tool], carrier(self.model, self._tool)
        while i != BASE:
            links, i = [bodies[i].joint.child, *links], bodies[i].parent
        links = [self.model.tree.base.links[-1].name, *links]
        return np.array([self._dynamics.pose(q, link)[:3, 3] for link in links])

    def _compiled(self, robot: Robot) -> Dynamics:
        return WorkflowFacade(robot, self._scene.kinematics, self._scene.dynamics).compile()

    def _planned(self) -> Trajectory:
        keys, dynamics = self._scene.experiment, self._dynamics
        room: dict[str, Any] = {"share": keys.share, "seed": self._scene.seed}
        room["span"] = setup.in_radians(self.model, keys, "span")
        if keys.type == "excitation":
            room |= {"period": keys.period, "periods": keys.periods, "drives": self._drives}
            return excitation(dynamics, self.q0, **room)
        poses = static_poses(dynamics, self.q0, count=keys.count, link=self._tool, **room)
        waypoints = [self.q0, *poses, self.q0]
        quickest = joint_trajectory(self.model, waypoints, pause=0).duration / keys.share
        return joint_trajectory(
            self.model, waypoints, max(quickest, _TRAVEL * keys.count), pause=_PAUSE
        )

    def _run(self, dynamics: Dynamics, name: str, **task: Any) -> Run:
        law = JointImpedanceController(dynamics, self._scene.stiffness, self._scene.damping_ratio)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RunWarning)
            run = simulate(dynamics, law, folder=self._folder / name, **self._settings, **task)
        self.notes += [f"{name.capitalize()}: {note}" for note in run.notes]
        return run

    def _sensed(self, run: Run) -> Recording:
        """A run keeps true positions and commands, so the scene's noise is added to those here."""
        clean = recording_of(run, self.model, bool(self._drives))
        q, tau = np.random.default_rng([self._scene.seed, 1]).normal(size=(2, *run.q.shape))
        q *= gains(self.model, self._noise.q, "noise.q", 0)
        tau *= gains(self.model, self._noise.torque, "noise.torque", 0)
        commanded = np.array_equal(clean.tau, run.tau)
        return dataclasses.replace(clean, q=clean.q + q, tau=clean.tau + tau * commanded)

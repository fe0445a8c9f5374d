"""An identification scene: a hold, an experiment, a fit, and a hold with the fitted model."""

import dataclasses
import math
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np
import structlog
from pydantic import Field

from taming.app.identification import Identification, identify, write_fit
from taming.app.logs import recording_of
from taming.app.runs import RunWarning, simulate
from taming.app.scenes import setup
from taming.app.scenes.scene import RunOptions
from taming.app.scenes.setup import Setup
from taming.app.workflow import WorkflowFacade
from taming.control.controllers.impedance import JointImpedanceController
from taming.control.loop.disturbances import Noise
from taming.control.run import Run
from taming.control.trajectories.sizing import MotionWarning
from taming.control.trajectories.trajectory import Trajectory
from taming.control.trajectories.waypoints import joint_trajectory
from taming.dynamics.compiled import Dynamics
from taming.dynamics.regressor import drive_terms
from taming.errors import InputError
from taming.identification.experiments import excitation, static_poses
from taming.identification.fit import FitMethod
from taming.identification.plots import plot_holds
from taming.identification.problem import carrier
from taming.identification.recording import Recording
from taming.model.joint_values import gains
from taming.model.robot import Robot
from taming.model.tree import BASE
from taming.support.arguments import Array
from taming.support.keys import Keys, PerJointKey, Positive, Words, listed
from taming.support.outcome import Check, Outcome
from taming.support.output_folder import FIT_URDF
from taming.support.validation import validate

_TRAVEL, _PAUSE = 1.5, 1.0  # [s] for each static pose.


class Experiment(Keys):
    """The motion that is recorded: a periodic `excitation`, or a tour of static `poses`."""

    type: Literal["excitation", "poses"] = "excitation"
    span: PerJointKey = None
    span_deg: PerJointKey = None
    share: Positive = 0.8
    period: Positive = 10.0
    periods: int = Field(default=2, ge=1, le=100)
    count: int = Field(default=20, ge=15, le=200)


class Fitting(Keys):
    payload: bool = True
    drives: Words = ()
    offsets: bool = False
    method: FitMethod = "consistent"
    cutoff: Positive | None = None


class IdentificationExpect(Keys):
    """The payload's errors are against the one that is simulated."""

    min_sag_ratio: Positive | None = None
    max_mass_error_percent: Positive | None = None
    max_com_error_mm: Positive | None = None


class IdentificationScene(Setup):
    """Hold for `hold` seconds, move, fit, and hold again, all under one joint impedance."""

    kind: Literal["identification"] = "identification"
    stiffness: PerJointKey
    damping_ratio: Positive = 1.0
    hold: Positive = 4.0
    experiment: Experiment = Experiment()
    fit: Fitting = Fitting()
    expect: IdentificationExpect = IdentificationExpect()


class Rig:
    """The scene's robot in its simulator. Each run gets a folder, and adds its notes to `notes`."""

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
        shared = setup.run_settings(scene, self.model, self.simulated, options)
        self._settings = dataclasses.replace(shared, tool=self._tool)
        self._noise = shared.noise or Noise()
        self._simulator = names[0] if names else None
        self._motion = self._planned()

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
            offsets=keys.offsets,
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
        with warnings.catch_warnings(action="ignore", category=MotionWarning):  # It is not run.
            quickest = joint_trajectory(self.model, waypoints, pause=0).duration / keys.share
        return joint_trajectory(
            self.model, waypoints, max(quickest, _TRAVEL * keys.count), pause=_PAUSE
        )

    def _run(self, dynamics: Dynamics, name: str, **task: Any) -> Run:
        law = JointImpedanceController(dynamics, self._scene.stiffness, self._scene.damping_ratio)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RunWarning)
            settings = dataclasses.replace(self._settings, folder=self._folder / name, **task)
            run = simulate(dynamics, law, self._simulator, settings)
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


def run_identification_scene(
    data: dict[str, Any], source: str, options: RunOptions, folder: Path
) -> Outcome:
    """Run the scene's experiment and its two holds, and write into `folder`."""
    scene = validate(IdentificationScene, data, source)
    if options.store or options.executor:
        raise InputError(f"{source} is an identification, with no --store or --executor. Drop it.")
    rig, log = Rig(scene, source, options, folder), structlog.get_logger()
    before = rig.hold(rig.model, "before")
    fit = rig.identify()
    log.info("fitted", samples=fit.samples, undetermined=fit.undetermined, notes=fit.notes)
    holds = {"before": before, "after": rig.hold(fit.robot, "after")}

    rests = {name: _steady(hold) for name, hold in holds.items()}
    sags = {name: np.abs(q - rig.q0) for name, q in rests.items()}
    arms = {name: rig.skeleton(q) for name, q in ({"goal": rig.q0} | rests).items()}
    plot_holds(holds, sags, arms, folder / "before-and-after.png")
    figures = _sag_figures(sags, arms) | _payload_errors(fit, rig.model, rig.simulated)
    passed, verdicts = judge_figures(scene.expect, figures)
    fitted = write_fit(fit, folder / FIT_URDF, {})
    lines = [*fitted.lines, *rig.notes, *_lines(figures, before.simulator), *verdicts]
    summary = {"simulator": before.simulator} | figures | fitted.summary
    summary["notes"] = [*fit.notes, *rig.notes]
    return Outcome(summary, fitted.tables, lines, passed and fitted.passed)


def _steady(hold: Run) -> Array:
    """Return the mean pose over the last quarter."""
    return np.asarray(hold.q[hold.t >= 0.75 * hold.t[-1]].mean(axis=0))


def _sag_figures(sags: dict[str, Array], arms: dict[str, Array]) -> dict[str, float]:
    figures = {"sag_ratio": float(sags["before"].max() / max(sags["after"].max(), 1e-12))}
    for name, sag in sags.items():
        figures[f"sag_{name}_deg"] = math.degrees(sag.max())
        figures[f"tool_sag_{name}_mm"] = 1000 * math.dist(arms[name][-1], arms["goal"][-1])
    return figures


def _payload_errors(fit: Identification, model: Robot, simulated: Robot) -> dict[str, float]:
    true = simulated.links[-1]
    if not fit.payload or true in model.links or not true.inertial.mass:
        return {}
    if simulated.joints[-1].parent != fit.payload.link:
        return {}
    return {
        "mass_error_percent": 100 * abs(fit.payload.mass / float(true.inertial.mass) - 1),
        "com_error_mm": 1000 * math.dist(fit.payload.com, map(float, true.inertial.com)),
    }


def _lines(figures: dict[str, float], simulator: str) -> Iterator[str]:
    if "com_error_mm" in figures:
        yield (
            f"Against the simulated one, its mass is off by {figures['mass_error_percent']:.2g}% "
            f"and its centre by {figures['com_error_mm']:.2g} mm."
        )
    before, after = (
        f"{figures[f'sag_{x}_deg']:.3g}° ({figures[f'tool_sag_{x}_mm']:.3g} mm at the tool)"
        for x in ("before", "after")
    )
    yield f"In {simulator}, the steady sag went from {before} to {after}:"
    yield f"  {figures['sag_ratio']:,.1f} times smaller."


def judge_figures(
    expect: IdentificationExpect, figures: dict[str, float]
) -> tuple[bool, list[str]]:
    """Return whether the figures are as expected, and a line for each that is not or is missing."""
    passed, lines = True, []
    for key, bound in expect.model_dump(exclude_none=True).items():
        side, _, name = key.partition("_")
        if name not in figures:
            lines.append(f"Not checked: {key} needs a simulated payload, and a fit of it alone.")
            continue
        value = figures[name]
        if not (Check(value, least=bound) if side == "min" else Check(value, most=bound)).passed:
            passed = False
            lines.append(f"FAILED: {name} is {value:.3g}, but the scene expects {key} = {bound:g}.")
    return passed, lines

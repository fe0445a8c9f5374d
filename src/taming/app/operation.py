"""Runs a controller on hardware: what comes before the loop, and what comes after it."""

import contextlib
import threading
import time
import warnings
from pathlib import Path
from typing import Any

from taming.adapters.formats.run_folder import RunWriter
from taming.app.carrying import carries, told_of_payloads
from taming.app.runs import ending, law_of, with_values
from taming.control.controllers.joint_space import Controller, Law, ModelBased
from taming.control.loop.record import Planning, RunConditions, RunStatus, RunWarning
from taming.control.loop.recorder import Recorder
from taming.control.loop.stepping import RunPlan
from taming.control.optimal.lqr import LQRController
from taming.control.optimal.predictive import Predictive
from taming.control.realtime.goals import Schedule
from taming.control.realtime.link import HardwareLink
from taming.control.realtime.loop import RealTimeLoop, short_pauses
from taming.control.realtime.recording import BLOCK, BackgroundRecording, Step, block_of
from taming.control.realtime.settings import OperationSettings
from taming.control.realtime.shaping import TorqueShaper
from taming.control.run import Run
from taming.control.trajectories.trajectory import Setpoint, leg_starts
from taming.dynamics.compiled import Dynamics
from taming.errors import InputError, SafetyError
from taming.ports.connector import JointState
from taming.ports.hardware import Hardware, Measurement
from taming.support.output_folder import ABOUT, SAMPLES, output_folder

_WARM_CALLS = 5


def operate(
    model: Dynamics,
    controller: Controller | Law,
    hardware: Hardware,
    settings: OperationSettings,
) -> Run:
    """Run a controller on hardware, as `WorkflowFacade.operate` describes."""
    link = HardwareLink(hardware, model.robot, time)
    with link.watching_signals(), link.stopping(), contextlib.ExitStack() as held:
        if threading.current_thread() is not threading.main_thread():
            warnings.warn(
                "Only the main thread gets signals, so Ctrl-C or kill will not stop "
                f"{link.name}. Call operate from the main thread.",
                RunWarning,
                stacklevel=3,
            )
        model, law = with_values(model, controller, None), law_of(controller)
        if isinstance(controller, Predictive):
            law = _planning_once_for_each_time(controller)
            held.callback(controller.reset)  # After an end in the ramp, t = 0 is no step back.
        law = held.enter_context(told_of_payloads(controller, law, settings.target))
        operation = _Operation(model, controller, law, link, settings)
        operation.warm_up()
        if settings.folder is not None:
            folder = Path(settings.folder).expanduser()
            results = held.enter_context(output_folder(folder))
            results.check(folder / ABOUT, folder / SAMPLES)
        plan = operation.plan()  # Compiling took time, in which the robot may have been moved.
        conditions, writer = operation.conditions(plan), None
        if settings.folder is not None:
            results.add(folder / ABOUT, folder / SAMPLES)
            writer = RunWriter(folder, conditions)
        run = operation.run(plan, conditions, writer)
    if run.figures.saturated.any() or (run.timing and run.timing.notes):
        warnings.warn(" ".join(run.notes), RunWarning, stacklevel=3)
    return run


def _planning_once_for_each_time(planner: Predictive) -> Law:
    """Return a law under which the first period keeps the plan that the warm-up made for it."""
    last = None

    def law(state: JointState, goal: Setpoint) -> Any:
        nonlocal last
        is_planned, last = goal.t == last, goal.t
        return (planner.between_plans if is_planned else planner.torque)(state, goal)

    return law


class _Operation:
    def __init__(
        self,
        model: Dynamics,
        controller: Controller | Law,
        law: Law,
        link: HardwareLink,
        settings: OperationSettings,
    ) -> None:
        link.check_robot()
        self._model, self._link, self._settings = model, link, settings
        self._label = settings.label or getattr(controller, "__name__", type(controller).__name__)
        self._controller, self._limits = controller, settings.limits(model.robot)
        self._shaper = TorqueShaper(law, model, self._limits, link.name, link.compensates_gravity)

    def plan(self) -> RunPlan:
        """Plan from where the robot is now, or refuse to start there."""
        limits, measured = self._limits, self._read()
        if breach := limits.breach(measured.q, measured.qd):
            raise SafetyError(
                f"Before the start, {breach}. Move {self._link.name} by its own means, or change "
                "that limit."
            )
        plan = self._settings.plan(self._model, measured.q)
        limits.check_start(plan, measured.q)
        limits.check_target(plan)
        limits.check_weight(self._shaper.holding(measured, plan.target.at(0.0)))
        return plan

    def warm_up(self) -> None:
        """Go through a step without commanding, so that nothing is left to compile or import."""
        plan, measured, seconds = self.plan(), self._read(), []
        goal = self._schedule(plan).goal(0)
        period = self._controller.period if isinstance(self._controller, Predictive) else 0.0
        for call in range(_WARM_CALLS):  # A planner is timed by its plans.
            began, later = time.monotonic(), goal._replace(t=goal.t + call * period)
            torques = self._shaper.torques(measured, later, 0.0, None)
            seconds.append(time.monotonic() - began)
        if min(seconds) > plan.dt:
            raise InputError(
                f"The controller takes at least {min(seconds):.3g} s, which is more than the "
                f"period of {plan.dt:g} s. Lengthen dt, or use a quicker controller."
            )
        if isinstance(self._controller, ModelBased) and carries(plan.target):
            for t in leg_starts(plan.target).tolist():  # Each payload has kernels of its own.
                self._shaper.torques(measured, goal._replace(t=t), 0.0, None)
        if period:  # The first plan has no warm start, and is too slow for the loop.
            self._shaper.torques(self._read(), goal, 0.0, None)
        scratch = Recorder(self._model, plan, self.conditions(plan), lambda batches: None)
        step = Step(measured, goal.q, torques, period=0, on_time=True, times=(0.0, 0.0, 0.0))
        scratch.keep(block_of([step] * BLOCK, 0, measured.t, plan.torque_limits))

    def conditions(self, plan: RunPlan) -> RunConditions:
        remarks = []
        if self._link.compensates_gravity:
            remarks.append(
                "The robot adds gravity itself, so tau is each command plus the model's G(q). "
                "Only measured torques show the real robot's weight."
            )
        return RunConditions(
            robot=self._model.robot,
            simulator=self._link.name,
            controller=self._label,
            dt=plan.dt,
            torque_limits=plan.torque_limits,
            tool=self._settings.tool,
            pushes=(),
            remarks=remarks,
        )

    def run(self, plan: RunPlan, conditions: RunConditions, writer: RunWriter | None) -> Run:
        link, schedule = self._link, self._schedule(plan)
        loop = RealTimeLoop(link, self._shaper, schedule, self._limits, plan.dt, time)
        write = writer.catch_up if writer else lambda batches: None
        recorder = Recorder(self._model, plan, conditions, write)
        recording = BackgroundRecording(recorder, plan.torque_limits)

        def ended(status: RunStatus, message: str) -> Any:
            recording.finish(link.newest, schedule.goal(loop.period).q)
            figures, samples = recorder.figures(), recorder.samples()
            timing = recording.timing(loop.period)
            end: dict[str, Any] = {"figures": figures, "status": status, "message": message}
            end["planning"] = samples and self._planning(plan, float(samples.t[-1]))
            run = samples and Run(**vars(conditions), **vars(samples), **end, timing=timing)
            try:
                if writer:
                    writer.catch_up(recorder.batches)
                    writer.timing = timing
                    writer.finish(status, message, figures, (), end["planning"])
            except InputError as error:  # The disk is full, and the samples are only in memory.
                if status == "completed":
                    error.run = run  # type: ignore[attr-defined]
                    raise
                warnings.warn(str(error), RunWarning, stacklevel=5)
            return run

        try:
            # A signal may come just as the inner stop begins. The outer one then takes its place.
            with short_pauses(), link.stopping(), link.stopping():
                link.enable()
                self._limits.check_start(plan, self._read().q)  # It may sag as its brakes open.
                loop.run(recording.add)
        except BaseException as error:
            error.run = ended(*ending(error))  # type: ignore[attr-defined]
            raise
        run: Run = ended("completed", "")
        return run

    def _schedule(self, plan: RunPlan) -> Schedule:
        """A controller with a goal of its own must be able to tell the ramp from the start."""
        has_own_goal = isinstance(self._controller, Predictive | LQRController)
        return Schedule(plan, self._settings.ramp_steps, counts_down=has_own_goal)

    def _planning(self, plan: RunPlan, end: float) -> Planning | None:
        """Return the loop's plans, timed from the start of the ramp as the samples are."""
        times, ramp = getattr(self._controller, "planning_times", []), self._settings.ramp_steps
        if isinstance(self._controller, Predictive):
            times = times[1:]  # That one was made before the robot was enabled.
        shifted = [(t + ramp * plan.dt, seconds) for t, seconds in times]
        return Planning.of(shifted, end) if shifted else None

    def _read(self) -> Measurement:
        return self._link.read(self._limits.max_age)

"""A control scene: its keys, its runs, and the files that it writes."""

import contextlib
import itertools
import math
import re
import sys
import time
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import structlog
from pydantic import BeforeValidator, Field, model_validator

from taming.app.runs import SIMULATORS, RunWarning, default_simulator, simulate
from taming.app.scenes import setup
from taming.app.scenes.controllers import ControllerKeys
from taming.app.scenes.optimal import PlannerKeys
from taming.app.scenes.scene import RunOptions
from taming.app.scenes.setup import ORIGIN, Setup
from taming.app.scenes.targets import TargetKeys, build_target, moves_tool
from taming.app.workflow import WorkflowFacade
from taming.control.loop.disturbances import Push
from taming.control.poses import floating_link
from taming.control.report import tables
from taming.control.report.page import write_report
from taming.control.report.verdict import Expect, Verdict, judge
from taming.control.run import Run
from taming.control.trajectories.sizing import TorqueProfile, follows_its_motors, torque_profile
from taming.errors import DivergedError, InputError, ModelError, import_extra, suggestion
from taming.model.robot import Robot
from taming.support.keys import Keys, NotNegative, PerJointKey, PointKey, Positive, listed
from taming.support.outcome import Outcome
from taming.support.output_folder import OutputFolder, output_folder
from taming.support.tables import write_csv
from taming.support.validation import Context, validate

_REPORT, _FIGURES = "report.html", "joints.csv"


class PushKeys(Keys):
    """A load on `link`, which is by default the tool. Without a `stop` it never lets go.

    A `velocity_change` [m/s] shoves a floating base, with the force whose impulse from `start` to
    `stop` would change the whole simulated robot's velocity by that much.
    """

    link: str | None = None
    force: PointKey = ORIGIN
    moment: PointKey = ORIGIN
    at: PointKey = ORIGIN
    start: NotNegative = 0.0
    stop: Positive | None = None
    velocity_change: PointKey | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.velocity_change and ("force" in self.model_fields_set or not self.stop):
            raise ValueError("a velocity_change sets the force. Give it a stop, and no force")
        return self

    def build(self, tool: str, robot: Robot) -> Push:
        stop = self.stop or math.inf
        push = Push(self.link or tool, self.force, self.moment, self.at, self.start, stop)
        if self.velocity_change is None:
            return push
        base = floating_link(robot, "A push's velocity_change")
        rate = float(robot.mass) / (stop - self.start)
        return replace(push, link=self.link or base, force=[rate * x for x in self.velocity_change])


class ControlScene(Setup):
    """Each controller runs in each simulator. `expect_for` has other bounds for one of either."""

    kind: Literal["control"] = "control"
    duration: Positive | None = None
    sample_dt: Positive | None = None
    stop_speed: Positive | None = None
    qd0: PerJointKey = None
    qd0_deg: PerJointKey = None
    controller: ControllerKeys | None = None
    controllers: dict[str, ControllerKeys] = Field(default_factory=dict, max_length=16)
    target: TargetKeys | None = None
    push: Annotated[
        tuple[PushKeys, ...], BeforeValidator(lambda x: [x] if isinstance(x, dict) else x)
    ] = ()
    expect: Expect = Field(default_factory=Expect)
    expect_for: dict[str, Expect] = Field(default_factory=dict)
    pictures: Annotated[tuple[Literal["png", "gif", "mp4"], ...], BeforeValidator(listed)] = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.controller is None) == (not self.controllers):
            raise ValueError(
                'give one table [controller], such as type = "gravity-compensation", '
                "or else several tables [controllers.NAME]"
            )
        names = [*self.laws, *SIMULATORS]
        if unknown := [name for name in self.expect_for if name not in names]:
            cure = suggestion(unknown[0], names)
            raise ValueError(
                f"expect_for.{unknown[0]} names no controller and no simulator. {cure}"
            )
        if not self.push and any(x.deflection_mm for x in self._bounds):
            raise ValueError("deflection_mm is expected, but nothing pushes. Add a [[push]]")
        starts = any(x.normal_force_from_s is not None for x in self._bounds)
        if starts and not any(x.normal_force_n for x in self._bounds):
            raise ValueError("normal_force_from_s has no bound to start. Add normal_force_n")
        return self

    @property
    def laws(self) -> dict[str, ControllerKeys]:
        """The controllers by name. One that takes a seed and states none has the scene's."""
        laws = {self.controller.type: self.controller} if self.controller else self.controllers
        return {
            name: keys.model_copy(update={"seed": self.seed})
            if "seed" in type(keys).model_fields.keys() - keys.model_fields_set
            else keys
            for name, keys in laws.items()
        }

    @property
    def watches_tool(self) -> bool:
        """Whether any key gives a reason to record the tool's error."""
        in_space = moves_tool(self.target)
        bounded = any(x.max_tool_error_mm is not None or x.deflection_mm for x in self._bounds)
        return bool(self.tool or (self.push and not self.travels) or in_space or bounded)

    @property
    def travels(self) -> bool:
        return any(x.travel for x in self._bounds)

    @property
    def picture_names(self) -> list[str]:
        return [f"run.{suffix}" for suffix in dict.fromkeys(self.pictures)]

    def expected(self, controller: str, simulator: str) -> Expect:
        special = self.expect_for.get
        return self.expect.updated(special(controller)).updated(special(simulator))

    @property
    def _bounds(self) -> list[Expect]:
        return [self.expect, *self.expect_for.values()]


def run_control_scene(
    data: dict[str, Any], source: str, options: RunOptions, folder: Path
) -> Outcome:
    """Run each of the scene's controllers in each of its simulators, and write into `folder`."""
    scene = validate(ControlScene, data, source, context=Context(options.allow_code))
    _check_options(scene, source, options)
    stage = _SceneRuns(scene, source, options)
    pairs = list(itertools.product(scene.laws, stage.simulators))
    with output_folder(folder) as out:
        out.check(*(folder / name for name in (_REPORT, _FIGURES, *scene.picture_names)))
        results = []
        for number, (law, simulator) in enumerate(pairs, start=1):
            name = re.sub(r"[^\w-]+", "_", f"{number}-{law:.40}-{simulator}")
            results.append(stage.play(law, simulator, folder / name if len(pairs) > 1 else folder))
        return _write_results(scene, Path(source).stem, results, stage.profile(), out)


class _SceneRuns:
    """All that the runs of a scene share, built and checked before the first of them."""

    def __init__(self, scene: ControlScene, source: str, options: RunOptions) -> None:
        self._scene, self._source, self._options = scene, source, options
        with _naming(source):
            model, simulated = setup.robots(scene, source, options)
            self._model = dyn = WorkflowFacade(model, scene.kinematics, scene.dynamics).compile()
            q0, self._remarks = setup.start_of(dyn, scene, source, options)
            tool = setup.tool_of(model, scene)
            if scene.travels:
                floating_link(model, "expect.travel")
            settings = replace(
                setup.run_settings(scene, model, simulated, options),
                q0=q0,
                qd0=setup.in_radians(model, scene, "qd0"),
                pushes=[push.build(tool, simulated) for push in scene.push],
                tool=tool if scene.watches_tool else None,
                duration=scene.duration,
                sample_dt=scene.sample_dt,
                stop_speed=scene.stop_speed,
            )
        with _naming(f"{source}: target"):
            self._target = (
                build_target(scene.target, dyn, q0, tool, settings) if scene.target else None
            )
        self._q0, self._settings = q0, replace(settings, target=self._target)
        with _naming(f"{source}: controller"):
            self._laws = {
                name: keys.plan(dyn, self._settings, tool)
                if isinstance(keys, PlannerKeys)
                else keys.build(dyn, q0, tool)
                for name, keys in scene.laws.items()
            }
        self.simulators = _simulators(scene, options) or [default_simulator(simulated)]

    def play(self, law: str, simulator: str, folder: Path) -> tuple[Run, Verdict, int | None]:
        """Return a run, its verdict, and its number in the store if there is one."""
        log, began = structlog.get_logger(controller=law, simulator=simulator), time.perf_counter()
        log.info("run started", robot=self._model.robot.name, q0=self._q0.tolist())
        try:
            with _naming(self._source), warnings.catch_warnings():
                warnings.simplefilter("ignore", RunWarning)  # The verdict says it.
                settings = replace(self._settings, folder=folder, label=law)
                run = simulate(self._model, self._laws[law], simulator, settings)
        except BaseException as error:
            if (kept := getattr(error, "run", None)) is None:
                raise
            run = kept
            if not isinstance(error, DivergedError):
                log.warning("run stopped", **run.summary())
                if isinstance(error.__cause__, OSError):  # It was the folder that failed.
                    raise
                error.add_note(note := f"The samples up to t = {run.t[-1]:g} s are in {folder}.")
                if isinstance(error, KeyboardInterrupt):  # No message follows that one.
                    print(f"Stopped. {note}", file=sys.stderr)
                raise
        run = replace(run, remarks=[*self._remarks, *run.remarks])
        verdict = judge(run, self._scene.expected(law, simulator))
        log.info("run finished", passed=verdict.passed, notes=run.notes, **run.summary())
        return run, verdict, self._store(run, verdict, time.perf_counter() - began)

    def profile(self) -> TorqueProfile | None:
        moves = self._target and self._target.duration and follows_its_motors(self._model, self._q0)
        return torque_profile(self._model, self._target) if self._target and moves else None

    def _store(self, run: Run, verdict: Verdict, seconds: float) -> int | None:
        if self._options.store is None:
            return None
        from taming.app.studies import store_run

        keys = self._scene.model_dump(mode="json", exclude_unset=True)
        keys["robot"] = self._options.robot or self._scene.robot
        keys |= {"base": self._options.base} if self._options.base else {}
        if self._options.xacro_args:
            keys["xacro_args"] = {**(self._scene.xacro_args or {}), **self._options.xacro_args}
        name, results = Path(self._source).stem, run.summary() | {"passed": verdict.passed}
        return store_run(self._options.store, name, keys, run.columns(), results, seconds=seconds)


@contextlib.contextmanager
def _naming(place: str) -> Iterator[None]:
    """Begin the message of any bad input with the place that it came from."""
    try:
        yield
    except (InputError, ModelError) as error:
        if not re.match(r"[^:]*(:\\[^:]*)?\.(urdf|xacro|toml)[:,]", str(error), re.IGNORECASE):
            error.args = (f"{place}: {error}",)
        raise


def _simulators(scene: ControlScene, options: RunOptions) -> list[str]:
    names = (name.strip() for x in options.simulators or scene.simulator for name in x.split(","))
    return list(dict.fromkeys(names))


def _check_options(scene: ControlScene, source: str, options: RunOptions) -> None:
    """Refuse now what would otherwise fail only after a long run."""
    if options.executor is not None:
        raise InputError(f"{source} is a control scene, and --executor is for studies. Drop it.")
    for name in _simulators(scene, options):
        if name not in SIMULATORS:
            place, cure = (
                "--simulator" if options.simulators else source,
                suggestion(name, SIMULATORS),
            )
            raise InputError(f"{place}: There is no simulator {name!r}. {cure}")
    if "mp4" in scene.pictures:
        import_extra("imageio_ffmpeg", "video")
    if options.store is not None:
        from taming.app.studies import connect_store

        connect_store(options.store, write=True).close()


def _write_results(
    scene: ControlScene,
    name: str,
    results: Sequence[tuple[Run, Verdict, int | None]],
    profile: TorqueProfile | None,
    out: OutputFolder,
) -> Outcome:
    runs, verdicts = [result[0] for result in results], [result[1] for result in results]
    sizing = [tables.motor_sizing(profile)] if profile else []
    shown = [*sizing, tables.comparison(runs)] if len(runs) > 1 else sizing
    overview, pictures = [*tables.overview(runs), *sizing], scene.picture_names
    with out.staging() as draft:
        write_report(draft / _REPORT, runs, name, verdicts, overview, scene.description)
        write_csv(draft / _FIGURES, map(tables.joint_figures, runs))
        for path in (draft / picture for picture in pictures):
            (runs[0].plot if path.suffix == ".png" else runs[0].animate)(path, *runs[1:])
    lines = [line for v in verdicts for line in (v.headline, *(f"  {x}" for x in v.details))]
    lines.append(f"Open {out.path / _REPORT} for a 3D replay and charts.")
    lines += [f"The pictures are {', '.join(pictures)}."] if pictures else []
    summary = _merged([_summary(*x) for x in results]) | {"report": str(out.path / _REPORT)}
    passed = all(verdict.passed for verdict in verdicts)
    return Outcome(summary, [*map(tables.each_second, runs), *shown], lines, passed)


def _summary(run: Run, verdict: Verdict, study: int | None) -> dict[str, Any]:
    joints = {key: x for key, x in vars(run.figures).items() if key.endswith(("torque", "speed"))}
    summary = run.summary() | {"joints": run.robot.space.velocity_names, "q0": run.q[0].tolist()}
    summary |= {key: values.tolist() for key, values in joints.items()}
    summary |= {"notes": run.notes, "passed": verdict.passed}
    summary["collisions"] = [collision._asdict() for collision in run.collisions]
    return summary if study is None else summary | {"study": study}


def _merged(summaries: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Several runs give their names, the worst of each figure, and `results`, one for each."""
    if len(summaries) == 1:
        return summaries[0]
    words = ("robot", "simulator", "controller", "status")
    merged: dict[str, Any] = {k: ", ".join(dict.fromkeys(s[k] for s in summaries)) for k in words}
    worst = [key for key in summaries[0] if key.endswith(("_deg", "_mm", "_s"))]
    return (
        merged
        | {key: max(s.get(key, 0) for s in summaries) for key in worst}
        | {"results": summaries}
    )

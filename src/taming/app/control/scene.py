"""The runner of control scenes."""

import contextlib
import dataclasses
import itertools
import re
import sys
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import structlog

from taming.app.control import setup
from taming.app.control.outcome import conclude
from taming.app.control.run import Run
from taming.app.control.scene_keys import ControlScene
from taming.app.control.simulate import RunWarning, simulate
from taming.app.control.verdict import Verdict, judge
from taming.app.scenes import Outcome, RunOptions
from taming.app.simulators import SIMULATORS, default_simulator
from taming.app.workflow import WorkflowFacade
from taming.control.sizing import TorqueProfile, torque_profile
from taming.errors import DivergedError, InputError, ModelError, import_extra, suggestion
from taming.model.validation import validate


def run(data: dict[str, Any], source: str, options: RunOptions, folder: Path) -> Outcome:
    """Run each of the scene's controllers in each of its simulators, and write into `folder`."""
    scene = validate(ControlScene, data, source)
    _check_options(scene, source, options)
    stage = _Stage(scene, source, options)
    pairs = list(itertools.product(scene.laws, stage.simulators))
    results = []
    for number, (law, simulator) in enumerate(pairs, start=1):
        name = re.sub(r"[^\w-]+", "_", f"{number}-{law:.40}-{simulator}")
        results.append(stage.play(law, simulator, folder / name if len(pairs) > 1 else folder))
    return conclude(scene, Path(source).stem, results, stage.profile(), folder)


class _Stage:
    """All that the runs of a scene share, built and checked before the first of them."""

    def __init__(self, scene: ControlScene, source: str, options: RunOptions) -> None:
        self._scene, self._source, self._options = scene, source, options
        with _in(source):
            model, simulated = setup.robots(scene, source, options)
            self._model = dyn = WorkflowFacade(model, scene.kinematics, scene.dynamics).compile()
            q0, self._remarks = setup.start_of(dyn, scene, source, options)
            tool = setup.tool_of(model, scene)
            self._settings: dict[str, Any] = {
                "q0": q0,
                "qd0": setup.in_radians(model, scene, "qd0"),
                "pushes": [push.build(tool) for push in scene.push],
                "noise": setup.noise_of(model, scene),
                "simulated": simulated,
                "tool": tool if scene.watches_tool else None,
            }
        with _in(f"{source}: target"):
            self._target = scene.target and scene.target.build(dyn, q0, tool)
        with _in(f"{source}: controller"):
            self._laws = {name: keys.build(dyn, q0, tool) for name, keys in scene.laws.items()}
        for key in ("duration", "dt", "control_dt", "sample_dt", "torque_limits", "stop_speed"):
            self._settings[key] = getattr(scene, key)
        self._settings |= {"target": self._target, "address": options.address, "gui": options.gui}
        self.simulators = _simulators(scene, options) or [default_simulator(simulated)]

    def play(self, law: str, simulator: str, folder: Path) -> tuple[Run, Verdict, int | None]:
        """Return a run, its verdict, and its number in the store if there is one."""
        log, began = structlog.get_logger(controller=law, simulator=simulator), time.perf_counter()
        log.info("run started", robot=self._model.robot.name, q0=self._settings["q0"].tolist())
        try:
            with _in(self._source), warnings.catch_warnings():
                warnings.simplefilter("ignore", RunWarning)  # The verdict says it.
                run = simulate(
                    self._model,
                    self._laws[law],
                    simulator,
                    folder=folder,
                    label=law,
                    **self._settings,
                )
        except BaseException as error:
            if (kept := getattr(error, "run", None)) is None:
                raise
            run = kept
            if not isinstance(error, DivergedError):
                log.warning("run stopped", **run.summary())
                error.add_note(note := f"The samples up to t = {run.t[-1]:g} s are in {folder}.")
                if isinstance(error, KeyboardInterrupt):  # No message follows that one.
                    print(f"Stopped. {note}", file=sys.stderr)
                raise
        run = dataclasses.replace(run, remarks=[*self._remarks, *run.remarks])
        verdict = judge(run, self._scene.expected(law, simulator))
        log.info("run finished", passed=verdict.passed, notes=run.notes, **run.summary())
        return run, verdict, self._store(run, verdict, time.perf_counter() - began)

    def profile(self) -> TorqueProfile | None:
        moves = self._target and self._target.duration
        return torque_profile(self._model, self._target) if self._target and moves else None

    def _store(self, run: Run, verdict: Verdict, seconds: float) -> int | None:
        if self._options.store is None:
            return None
        from taming.app.studies.recorded import store_run

        keys = self._scene.model_dump(mode="json", exclude_unset=True)
        keys["robot"] = self._options.robot or self._scene.robot
        name, results = Path(self._source).stem, run.summary() | {"passed": verdict.passed}
        return store_run(self._options.store, name, keys, run.columns(), results, seconds=seconds)


@contextlib.contextmanager
def _in(place: str) -> Iterator[None]:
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
        from taming.app.studies.backends import connect_store

        connect_store(options.store, write=True).close()

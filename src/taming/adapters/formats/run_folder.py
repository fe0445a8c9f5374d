"""A run on disk: `run.json` says what it was, and `samples.csv` grows as it goes."""

import csv
import io
import json
import math
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from taming.control.loop.disturbances import Push
from taming.control.loop.record import (
    Metrics,
    MetricsAccumulator,
    RunConditions,
    RunSamples,
)
from taming.control.run import Run
from taming.errors import InputError, ModelError
from taming.model.joint_values import JointRanges
from taming.model.robot import Robot
from taming.support.files import read_text, replacing
from taming.support.tables import json_values, write_csv

FORMAT = 1
ABOUT, SAMPLES = "run.json", "samples.csv"


class RunWriter:
    """Keeps a folder readable at every moment of a run, so that a crash loses next to nothing."""

    def __init__(self, folder: Path, conditions: RunConditions) -> None:
        self._folder, self._conditions = folder, conditions
        self._written = 0, 0  # Batches and bytes.
        self._describe({"status": "unfinished", "message": "The run's process never ended it."})
        (folder / SAMPLES).unlink(missing_ok=True)

    def catch_up(self, batches: Sequence[RunSamples]) -> None:
        """Write the batches that are new. After a call that Ctrl-C cut short, another mends it."""
        path = self._folder / SAMPLES
        for batch in batches[self._written[0] :]:
            (count, size), columns = self._written, batch.named(self._conditions.robot.joint_names)
            rows = np.column_stack(list(columns.values())).tolist()
            text = "".join([",".join(map(repr, row)) + "\n" for row in rows])
            if not count:
                write_csv(path, {name: [] for name in columns})
            try:
                with path.open("r+b") as file:
                    size = file.seek(size or path.stat().st_size) + file.write(text.encode())
            except OSError as error:
                raise InputError(f"Cannot write {path}: {error.strerror}.") from error
            self._written = count + 1, size

    def finish(self, status: str, message: str, figures: Metrics) -> None:
        self._describe({"status": status, "message": message, "figures": asdict(figures)})

    def _describe(self, end: dict[str, Any]) -> None:
        about = {"format": FORMAT, **end, **vars(self._conditions)}
        about["joints"] = self._conditions.robot.joint_names
        about["pushes"] = [asdict(push) for push in self._conditions.pushes]
        about["robot"] = about.pop("robot").model_dump(mode="json", exclude_defaults=True)
        with replacing(self._folder / ABOUT) as draft:
            draft.write_text(json.dumps(json_values(about), indent=1), encoding="utf-8")


def read_run(folder: Path) -> Run:
    """Read what a `RunWriter` wrote, even if it was cut off in the middle of a row."""
    path = folder / ABOUT
    text = read_text(path)
    try:
        about = json.loads(text)
        if about["format"] != FORMAT:
            raise InputError(f"format {about['format']!r} is unknown to this release")
        conditions = _conditions(about)
        stated = {key: _unbounded(x) for key, x in about.get("figures", {}).items()}
        figures = Metrics(**stated) if stated else None
        status, message = about["status"], about["message"]
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError, ModelError) as error:
        cause = str(error).splitlines()[0]
        cure = "Give a folder that this release of taming wrote, or upgrade taming."
        raise InputError(f"{path}: not the record of a run ({cause}). {cure}") from None
    samples = _samples(folder / SAMPLES, conditions.robot.joint_names, status != "completed")
    figures = figures or _figures(conditions, samples)
    return Run(**vars(conditions), **vars(samples), figures=figures, status=status, message=message)


def _unbounded(values: Any) -> Any:
    return np.nan_to_num(np.array(values, dtype=float), nan=math.inf)[()]


def _conditions(about: dict[str, Any]) -> RunConditions:
    pushes = [Push(**push | {"stop": push["stop"] or math.inf}) for push in about["pushes"]]
    return RunConditions(
        robot=Robot.model_validate(about["robot"]),
        torque_limits=_unbounded(about["torque_limits"]),
        pushes=pushes,
        **{key: about[key] for key in ("simulator", "controller", "dt", "tool", "remarks")},
    )


def _samples(path: Path, joints: Sequence[str], cut_short: bool) -> RunSamples:
    text = read_text(path, limit=2**29)
    lines = io.StringIO(text[: text.rfind("\n") + 1] if cut_short else text)
    try:
        header = next(csv.reader(lines), [])
        if not (rows := [line for line in lines if line.strip(", \n")]):
            raise ValueError("it has no rows")
        table = np.loadtxt(rows, delimiter=",", quotechar='"', comments=None, ndmin=2)
        if table.shape[1] != len(header):
            raise ValueError(f"its rows have {table.shape[1]} cells, under {len(header)} names")
        columns: dict[str, Any] = dict(zip(header, table.T, strict=True))

        def part(kind: str, needed: bool = True) -> Any:
            names = [f"{kind}_{joint}" for joint in joints]
            there = needed or any(name in columns for name in names)
            return np.column_stack([columns[name] for name in names]) if there else None

        optional = (part("measured", False), part("goal", False), columns.get("tool_error"))
        return RunSamples(columns["t"], part("q"), part("qd"), part("tau"), *optional)
    except (ValueError, KeyError, csv.Error) as error:
        cause = f"it has no column {error}" if isinstance(error, KeyError) else str(error)
        cure = "Give the file as the run wrote it: with commas, and decimal points."
        raise InputError(f"{path}: holds no samples of this run: {cause[:200]}. {cure}") from None


def _figures(conditions: RunConditions, samples: RunSamples) -> Metrics:
    """Return what the samples alone show, for a run that never wrote its figures."""
    ranges, q, tau = JointRanges.of(conditions.robot), samples.q, samples.tau
    goal = np.broadcast_to(q[0], q.shape) if samples.goal is None else samples.goal
    at_limit = np.abs(tau) >= conditions.torque_limits
    asked = np.where(at_limit, np.nextafter(tau, 2 * tau), tau)
    tally = MetricsAccumulator(q[0], ranges.lower, ranges.upper)
    tally.add(samples.t[-1] / len(q), q, goal, asked, tau, samples.tool_error)
    return tally.figures()

"""A run on disk: `run.json` says what it was, and `samples.csv` grows as it goes."""

import csv
import io
import json
import math
import warnings
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from taming.control.loop.disturbances import Push
from taming.control.loop.record import (
    Collision,
    Metrics,
    MetricsAccumulator,
    Planning,
    RunConditions,
    RunSamples,
    RunWarning,
    column_names,
    contact_names,
)
from taming.control.loop.timing import LoopTiming
from taming.control.run import Run
from taming.dynamics.contact import CONTACT_VALUES
from taming.errors import InputError, ModelError
from taming.model.robot import Robot
from taming.model.world import World
from taming.support.files import read_text, replacing
from taming.support.output_folder import ABOUT, SAMPLES
from taming.support.tables import json_values, write_csv

FORMAT = 1


class RunWriter:
    """Keeps a folder readable at every moment of a run, so that a crash loses next to nothing."""

    def __init__(self, folder: Path, conditions: RunConditions) -> None:
        self._folder, self._conditions = folder, conditions
        self._written = 0, 0  # Batches and bytes.
        self._rows, self._last_row = 0, ""
        self.timing: LoopTiming | None = None  # A run on hardware sets this before `finish`.
        self._describe({"status": "unfinished", "message": "The run's process never ended it."})

    def catch_up(self, batches: Sequence[RunSamples]) -> None:
        """Write the batches that are new. After a call that Ctrl-C cut short, another mends it."""
        path = self._folder / SAMPLES
        for batch in batches[self._written[0] :]:
            (count, size), columns = self._written, batch.named(self._conditions)
            rows = np.column_stack(list(columns.values())).tolist()
            text = "".join([",".join(map(repr, row)) + "\n" for row in rows])
            if not count:
                write_csv(path, {name: [] for name in columns})
            try:
                with path.open("r+b") as file:
                    size = file.seek(size or path.stat().st_size) + file.write(text.encode())
            except OSError as error:
                raise InputError(f"Cannot write {path}: {error.strerror}.") from error
            self._last_row = text[text.rfind("\n", 0, -1) + 1 : -1]
            self._written, self._rows = (count + 1, size), self._rows + len(rows)

    def finish(
        self,
        status: str,
        message: str,
        figures: Metrics,
        collisions: Sequence[Collision],
        planning: Planning | None = None,
    ) -> None:
        """Record how the run ended, and what `samples.csv` must hold to be whole."""
        stated = asdict(figures)
        speeds = stated.pop("peak_speed")  # Release 0.1 takes no other key among the figures.
        end = {"status": status, "message": message, "figures": stated, "peak_speed": speeds}
        end["collisions"] = [collision._asdict() for collision in collisions]
        if planning:
            end["planning"] = planning._asdict()
        self._describe(end | {"samples": {"rows": self._rows, "last_row": self._last_row}})

    def _describe(self, end: dict[str, Any]) -> None:
        about = {"format": FORMAT, **end, **vars(self._conditions)}
        about |= {"timing": self.timing} if self.timing else {}
        about["joints"] = self._conditions.robot.joint_names
        about["pushes"] = [asdict(push) for push in self._conditions.pushes]
        about["robot"] = about.pop("robot").model_dump(mode="json", exclude_defaults=True)
        if world := about.pop("world"):
            about["world"] = world.model_dump(mode="json")
        with replacing(self._folder / ABOUT) as draft:
            draft.write_text(json.dumps(json_values(about), indent=1), encoding="utf-8")


def read_run(folder: Path) -> Run:
    """Read what a `RunWriter` wrote. A run whose samples were cut short is "unfinished"."""
    path = folder / ABOUT
    if not path.exists() and (inside := sorted(folder.glob(f"*/{ABOUT}"))):
        names = ", ".join(str(found.parent) for found in inside)
        raise InputError(f"{folder} holds its runs in subfolders. Give one of: {names}.")
    text = read_text(path)
    try:
        about = json.loads(text)
        if about["format"] != FORMAT:
            raise InputError(f"format {about['format']!r} is unknown to this release")
        conditions = _conditions(about)
        stated = {key: _unbounded(x) for key, x in about.get("figures", {}).items()}
        if stated:
            stated["peak_speed"] = _unbounded(about.get("peak_speed", []))
        figures = Metrics(**stated) if stated else None
        timing = LoopTiming.from_json(about["timing"]) if "timing" in about else None
        status, message = about["status"], about["message"]
        collisions = [Collision(**each) for each in about.get("collisions", [])]
        planning = _planning(**about["planning"]) if "planning" in about else None
        extent = _Extent(**about["samples"]) if "samples" in about else None
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError, ModelError) as error:
        cause = str(error).splitlines()[0]
        cure = "Give a folder that this release of taming wrote, or upgrade taming."
        raise InputError(f"{path}: not the record of a run ({cause}). {cure}") from None
    file = folder / SAMPLES
    text = _whole_rows(read_text(file, limit=2**29), status, extent)
    samples = _samples(file, text, conditions)
    if extent and len(samples.t) > extent.rows:
        raise InputError(
            f"{file}: has {len(samples.t):,} rows, but the run wrote {extent.rows:,}, so it is of "
            f"another run than {ABOUT}. Give both files as the run wrote them."
        )
    if _is_cut(samples, extent, figures if status == "completed" else None):
        status, figures = "unfinished", None
        message = (
            f"{file} was cut short after the run: it ends early, at t = {samples.t[-1]:g} s. "
            "The figures are those of the rows that are left."
        )
        warnings.warn(message, RunWarning, stacklevel=3)
    if figures and "peak_speed" not in about:
        figures = replace(figures, peak_speed=np.abs(samples.qd).max(axis=0))
    end: dict[str, Any] = {"status": status, "message": message, "collisions": collisions}
    end["timing"] = timing
    figures = figures or _figures(conditions, samples)
    return Run(**vars(conditions), **vars(samples), figures=figures, planning=planning, **end)


class _Extent(NamedTuple):
    """What a run wrote to `samples.csv`. Release 0.1 did not record it."""

    rows: int
    last_row: str


def _whole_rows(text: str, status: str, extent: _Extent | None) -> str:
    """Drop a last row that was cut off. A file that was saved again may just lack its line end."""
    ended, _, last = text.rpartition("\n")
    too_few_cells = last.count(",") < ended.rpartition("\n")[2].count(",") or last.endswith(",")
    is_prefix = extent is not None and extent.last_row != last and extent.last_row.startswith(last)
    return ended if status != "completed" or too_few_cells or is_prefix else text


def _is_cut(samples: RunSamples, extent: _Extent | None, figures: Metrics | None) -> bool:
    """Without a count of the rows, a completed run's last row must give its final error."""
    if extent or not figures:
        return extent is not None and len(samples.t) < extent.rows
    goal = samples.q[0] if samples.goal is None else samples.goal[-1]
    return not np.allclose(np.abs(samples.q[-1] - goal), figures.final_error, 1e-5, 1e-5)


def _unbounded(values: Any) -> Any:
    """Return numbers with infinity for null, which is how JSON holds it."""
    return np.nan_to_num(np.array(values, dtype=float), nan=math.inf)[()]


def _planning(t: list[float], seconds: list[float], period: float) -> Planning:
    if not 0 < len(t) == len(seconds):
        raise InputError("its plans do not each have a time and a duration")
    return Planning(np.array(t, float), np.array(seconds, float), float(period))


def _conditions(about: dict[str, Any]) -> RunConditions:
    pushes = [Push(**push | {"stop": push["stop"] or math.inf}) for push in about["pushes"]]
    return RunConditions(
        robot=Robot.model_validate(about["robot"]),
        torque_limits=_unbounded(about["torque_limits"]),
        pushes=pushes,
        world=World(**about["world"]) if "world" in about else None,
        **{key: about[key] for key in ("simulator", "controller", "dt", "tool", "remarks")},
    )


def _samples(path: Path, text: str, conditions: RunConditions) -> RunSamples:
    lines = io.StringIO(text)
    try:
        header = next(csv.reader(lines), [])
        if not (rows := [line for line in lines if line.strip(", \n")]):
            raise ValueError("it has no rows")
        table = np.loadtxt(rows, delimiter=",", quotechar='"', comments=None, ndmin=2)
        if table.shape[1] != len(header):
            raise ValueError(f"its rows have {table.shape[1]} cells, under {len(header)} names")
        columns: dict[str, Any] = dict(zip(header, table.T, strict=True))

        def part(kind: str, needed: bool = True) -> Any:
            names = [f"{kind}_{joint}" for joint in column_names(conditions.robot)[kind]]
            if not (needed or any(name in columns for name in names)):
                return None
            return np.reshape([columns[x] for x in names], (len(names), len(table))).T.copy()

        optional = (part("measured", False), part("goal", False), columns.get("tool_error"))
        contacts = None
        if touched := [columns[name] for name in contact_names(conditions)]:
            contacts = np.column_stack(touched).reshape(len(table), -1, CONTACT_VALUES)
        return RunSamples(
            columns["t"], part("q"), part("qd"), part("tau"), *optional, contacts=contacts
        )
    except (ValueError, KeyError, csv.Error) as error:
        cause = f"it has no column {error}" if isinstance(error, KeyError) else str(error)
        cure = "Give the file as the run wrote it: with commas, and decimal points."
        raise InputError(f"{path}: holds no samples of this run: {cause[:200]}. {cure}") from None


def _figures(conditions: RunConditions, samples: RunSamples) -> Metrics:
    """Return what the samples alone show, for a run that never wrote its figures."""
    q, tau = samples.q, samples.tau
    goal = np.broadcast_to(q[0], q.shape) if samples.goal is None else samples.goal
    at_limit = np.abs(tau) >= conditions.torque_limits
    asked = np.where(at_limit, np.nextafter(tau, 2 * tau), tau)
    tally = MetricsAccumulator(conditions.robot, q[0])
    tally.add(samples.t[-1] / len(q), q, samples.qd, goal, asked, tau, samples.tool_error)
    return tally.figures()

"""From a scene's runs to what is printed and written."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from taming.adapters.formats.csv_writer import write_csv
from taming.adapters.plots.control.report import write_report
from taming.app.control import tables
from taming.app.control.run import Run
from taming.app.control.scene_keys import ControlScene
from taming.app.control.verdict import Verdict
from taming.app.scenes import Outcome
from taming.control.sizing import TorqueProfile


def conclude(
    scene: ControlScene,
    name: str,
    results: Sequence[tuple[Run, Verdict, int | None]],
    profile: TorqueProfile | None,
    folder: Path,
) -> Outcome:
    runs, verdicts = [result[0] for result in results], [result[1] for result in results]
    sizing = [tables.motor_sizing(profile)] if profile else []
    shown = [*sizing, tables.comparison(runs)] if len(runs) > 1 else sizing
    report, overview = folder / "report.html", [*tables.overview(runs), *sizing]
    write_report(report, runs, name, verdicts, overview, scene.description)
    write_csv(folder / "joints.csv", map(tables.joint_figures, runs))
    lines = [line for v in verdicts for line in (v.headline, *(f"  {x}" for x in v.details))]
    pictures = [folder / f"run.{suffix}" for suffix in dict.fromkeys(scene.pictures)]
    for path in pictures:
        (runs[0].plot if path.suffix == ".png" else runs[0].animate)(path, *runs[1:])
    hint = "" if pictures else " (--set pictures=png,gif adds those)"
    lines.append(f"See {', '.join(path.name for path in (report, *pictures))}{hint}.")
    summary = _merged([_summary(*result) for result in results]) | {"report": str(report)}
    passed = all(verdict.passed for verdict in verdicts)
    return Outcome(summary, [*map(tables.each_second, runs), *shown], lines, passed)


def _summary(run: Run, verdict: Verdict, study: int | None) -> dict[str, Any]:
    joints = {key: x for key, x in vars(run.figures).items() if key.endswith("torque")}
    summary = run.summary() | {"joints": run.robot.joint_names, "q0": run.q[0].tolist()}
    summary |= {key: values.tolist() for key, values in joints.items()}
    summary |= {"notes": run.notes, "passed": verdict.passed}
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

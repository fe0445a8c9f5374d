"""A control run, and the ways to look at it."""

import os
from pathlib import Path
from typing import Any, TypeAlias

from taming.adapters.formats.csv_writer import write_csv
from taming.adapters.formats.run_files import read_run
from taming.control.record import Record
from taming.errors import InputError, import_extra

Place: TypeAlias = str | os.PathLike[str]


class Run(Record):
    """The samples `t`, `q`, `qd`, `tau`, `measured` and `goal`, with `figures` and `notes`."""

    def report(self, path: Place, *others: Record) -> None:
        """Write one HTML file, with a replay and plots. Other runs of the robot are laid over."""
        from taming.adapters.plots.control.report import write_report
        from taming.app.control.tables import overview
        from taming.app.control.verdict import Expect, judge

        runs = self._with(others)
        verdicts = [judge(run, Expect()) for run in runs]
        write_report(
            _prepared(path, ".html", ".htm"), runs, self.robot.name, verdicts, overview(runs)
        )

    def plot(self, path: Place, *others: Record) -> None:
        """Draw position, error and torque into a .png, .pdf or .svg file."""
        from taming.adapters.plots.control.picture import write_picture

        write_picture(_prepared(path, ".png", ".pdf", ".svg"), self._with(others), self.robot.name)

    def animate(self, path: Place, *others: Record) -> None:
        """Write a .gif file, or with the extra `video` an .mp4."""
        from taming.adapters.plots.control.movie import write_movie

        write_movie(_prepared(path, ".gif", ".mp4"), self._with(others), self.robot.name)

    def export(self, path: Place) -> None:
        """Write the samples to a .csv file."""
        write_csv(_prepared(path, ".csv"), self.columns())

    def pandas(self) -> Any:
        """Return the samples as a data frame. It needs the extra `frames`."""
        return import_extra("pandas", "frames").DataFrame(self.columns())

    def _with(self, others: tuple[Record, ...]) -> list[Record]:
        for other in others:
            if not isinstance(other, Record) or other.robot.joint_names != self.robot.joint_names:
                raise InputError(f"{other!r:.100} is no run of the same joints as {self!r}.")
        return [self, *others]


def _prepared(place: Place, *suffixes: str) -> Path:
    path = Path(place).expanduser()
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: the name must end in {' or '.join(suffixes)}.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    return path


def load_run(folder: Place) -> Run:
    """Read a run from its folder, also after a crash."""
    return Run(**vars(read_run(Path(folder).expanduser())))

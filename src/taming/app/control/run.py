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

    def export(self, path: Place) -> None:
        """Write the samples to a .csv file."""
        if Path(path).suffix.lower() != ".csv":
            raise InputError(f"{path}: samples go to a .csv file. For others, use run.pandas().")
        write_csv(Path(path), self.columns())

    def pandas(self) -> Any:
        """Return the samples as a data frame. It needs the extra `frames`."""
        return import_extra("pandas", "frames").DataFrame(self.columns())


def load_run(folder: Place) -> Run:
    """Read a run from its folder, also after a crash."""
    return Run(**vars(read_run(Path(folder).expanduser())))

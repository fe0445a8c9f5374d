"""What the writers of tables share: rows arrive in batches, and a file appears whole."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

from taming.errors import InputError

Batch: TypeAlias = Mapping[str, Any]
"""Some rows of a table: an array or a list for each column."""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path in a scratch folder. What is written there becomes `path`, barring an error."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"Cannot write {path}: it is not a plain file. Choose another name.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent, prefix=".taming-") as folder:
            draft = Path(folder, "draft")
            yield draft
            draft.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def batches(table: Batch | Iterable[Batch]) -> Iterable[Batch]:
    return [table] if isinstance(table, Mapping) else table

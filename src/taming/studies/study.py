"""The base class of every kind of study, and the key under which a study is stored."""

from abc import abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from taming.ports.store import StudyDefinition, fingerprint
from taming.support.tables import Tables
from taming.support.validation import Frozen

if TYPE_CHECKING:
    from taming.studies.stored import StoredStudy


_PRESENTATION = {"description", "picture"}
USER_KINDS: dict[str, type["Study"]] = {}


class Study(Frozen):
    """The specification of some numbered runs, and the way to compute and draw them.

    A subclass adds its keys as fields, and gives `kind` a default. Any change of a key, other than
    `description` or `picture`, makes a new study. A run depends on the keys and its number alone.
    """

    format: Literal[1] = 1
    kind: str
    description: str = ""
    seed: int = Field(default=0, ge=0, lt=2**63)

    @abstractmethod
    def run_count(self) -> int:
        """Return the number of runs."""

    def chunk_size(self) -> int:
        """Return how many runs are computed and stored together: at best, 0.05 to 0.5 s of work."""
        return 256

    @abstractmethod
    def prepare(self) -> Callable[[range], Tables]:
        """Compile, once in each process, and return the function that computes some runs.

        That function is called from several threads at once. It returns the table `runs`, with a
        row for each run and a column `status`, and any other tables, each with a column `run`.
        """

    def draw(self, stored: "StoredStudy", folder: Path) -> None:
        """Write pictures and reports into `folder`, from the stored rows alone."""

    def summarise(self, stored: "StoredStudy") -> dict[str, Any]:
        """Return what this kind adds to the summary, as JSON values."""
        return {}

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        kind = cls.model_fields["kind"].default
        if isinstance(kind, str) and not cls.__module__.startswith("taming."):
            USER_KINDS[kind] = cls


def define(study: Study, name: str) -> StudyDefinition:
    """Return `study` as a store knows it."""
    specification = study.model_dump(mode="json", by_alias=True)
    # Unset keys are left out, so that a later version may add one and still resume this study.
    key = fingerprint(study.model_dump(mode="json", exclude=_PRESENTATION, exclude_none=True))
    return StudyDefinition(key, name, study.kind, specification, study.seed, study.run_count())

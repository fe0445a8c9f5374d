"""What every kind of scene shares: the flags of `taming run`, and where its files are found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from taming.app.robots import Base, bundled_robots


@dataclass(frozen=True)
class RunOptions:
    """The flags of `taming run`. Each kind of scene refuses those that it cannot use."""

    out: Path | None = None
    quiet: bool = False
    simulators: Sequence[str] = ()
    address: str | None = None
    robot: str | None = None
    gui: bool = False
    store: str | None = field(default=None, repr=False)
    executor: str | None = None
    allow_code: bool = False
    xacro_args: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    base: Base | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "simulators", tuple(name.lower() for name in self.simulators))


def beside_scene(name: str, source: str) -> str:
    """Return the path of the file `name` beside the scene `source` if it is there, else `name`."""
    try:
        near = Path(source).parent / name
        return str(near) if name not in bundled_robots() and near.is_file() else name
    except (OSError, ValueError):
        return name

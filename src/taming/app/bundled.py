"""The scenes and robots that ship with the package."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
# A wheel holds them inside the package; a checkout, at its top.
_ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parents[1]


def bundled_robots() -> dict[str, Path]:
    return _by_stem(_ROOT / "urdf")


def bundled_scenes() -> dict[str, Path]:
    return _by_stem(_ROOT / "scenes")


def _by_stem(folder: Path) -> dict[str, Path]:
    return {p.stem: p for p in sorted(folder.iterdir()) if p.suffix in (".urdf", ".toml")}

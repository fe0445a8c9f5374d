"""A URDF's visual and collision shapes. Dynamics needs none, so a bad one is only a doubt."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from taming.adapters.formats.urdf_elements import Tag
from taming.errors import ModelError
from taming.model.checks import Doubt
from taming.model.link import Shape, ShapeType


def read_shapes(
    link: Tag, kind: str, materials: Mapping[str, Tag], doubts: list[Doubt]
) -> Iterator[Shape]:
    for element in link.element.all(kind):
        try:
            tag = Tag(element, link.source, link.owner)
            yield Shape(origin=tag.origin(), rgba=_color(tag, materials), **_geometry(tag))
        except ModelError as error:
            cause = str(error).removeprefix(link.source).partition(": ")[2]
            doubts.append(Doubt(f"{cause} That {kind} shape is left out.", line=element.line))


def _geometry(tag: Tag) -> dict[str, Any]:
    geometry = tag.child("geometry")
    for kind in ShapeType:
        if not (shape := geometry.optional(kind)):
            continue
        if kind is ShapeType.MESH:
            uri = shape.text("filename")
            size = shape.numbers("scale", 3, (1.0, 1.0, 1.0))
            return {"type": kind, "size": size, "uri": uri, "path": _find(uri, Path(tag.source))}
        if kind is ShapeType.BOX:
            return {"type": kind, "size": shape.numbers("size", 3)}
        keys = ("radius",) if kind is ShapeType.SPHERE else ("radius", "length")
        return {"type": kind, "size": tuple(map(shape.number, keys))}
    geometry.refuse(f"holds none of {', '.join(ShapeType)}.")


def _color(tag: Tag, materials: Mapping[str, Tag]) -> Any:
    own = tag.optional("material")
    for material in (own, own and materials.get(own.element.attributes.get("name", ""))):
        if material and (color := material.optional("color")):
            return color.numbers("rgba", 4)
    return None


def _find(uri: str, urdf: Path) -> str | None:
    """Look beside the file and in each folder above it, with and without the package's name."""
    scheme, _, name = uri.replace("\\", "/").rpartition("://")
    names = [name, name.partition("/")[2]] if scheme in ("package", "model") else [name]
    for folder in urdf.absolute().parents:
        for candidate in names:
            if os.path.isfile(folder / candidate):  # noqa: PTH113 (this one never raises)
                return os.path.normpath(folder / candidate)
    return None

"""Reads a URDF's visual and collision shapes, and finds their meshes."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from taming.adapters.formats.urdf.elements import Tag
from taming.adapters.formats.urdf.packages import Packages
from taming.errors import ModelError
from taming.model.checks import Diagnostic
from taming.model.link import Link, Shape, ShapeType


def read_shapes(
    link: Tag, kind: str, materials: Mapping[str, Tag], diagnostics: list[Diagnostic]
) -> Iterator[Shape]:
    """Yield the link's shapes of one kind. One that is broken becomes a diagnostic."""
    for element in link.element.all(kind):
        try:
            tag = Tag(element, link.source, link.owner)
            yield Shape(origin=tag.origin(), rgba=_color(tag, materials), **_geometry(tag))
        except ModelError as error:
            cause = str(error).removeprefix(link.source).partition(": ")[2]
            diagnostics.append(
                Diagnostic(f"{cause} That {kind} shape is left out.", line=element.line)
            )


def with_mesh_paths(links: Sequence[Link], source: str) -> tuple[Link, ...]:
    """Return the links of the file `source`, with the path of each mesh that is found."""
    uris = [shape.uri for link in links for shape in (*link.visuals, *link.collisions) if shape.uri]
    if not uris or not (paths := Packages(Path(source)).locate(uris)):
        return tuple(links)

    def located(shapes: Sequence[Shape]) -> list[Shape]:
        return [shape.replace(path=paths.get(shape.uri or "")) for shape in shapes]

    return tuple(
        link.replace(visuals=located(link.visuals), collisions=located(link.collisions))
        for link in links
    )


def _geometry(tag: Tag) -> dict[str, Any]:
    geometry = tag.child("geometry")
    for kind in ShapeType:
        if not (shape := geometry.optional(kind)):
            continue
        if kind is ShapeType.MESH:
            size = shape.numbers("scale", 3, (1.0, 1.0, 1.0))
            return {"type": kind, "size": size, "uri": shape.text("filename")}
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

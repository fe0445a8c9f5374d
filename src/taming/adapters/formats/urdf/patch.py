"""Writes new inertias and friction into a user's URDF, and leaves every other byte as it is."""

import codecs
import re
from collections.abc import Iterator
from typing import Any, TypeAlias
from xml.sax.saxutils import quoteattr

from taming.adapters.formats.urdf.xml_tree import Element, parse_xml
from taming.model.joint import Joint
from taming.model.link import INERTIA_ENTRIES, Inertial, Link
from taming.model.robot import Robot
from taming.support.files import encoding_of

Edit: TypeAlias = tuple[int, int, str]  # The text from one place up to another is replaced.

_START_TAG = re.compile(r"""<(?:"[^"]*"|'[^']*'|[^'">])*>""")


def patched_urdf(original: bytes, before: Robot, after: Robot) -> bytes:
    """Return the file that `before` was read from, with the inertias and the drives of `after`.

    Links and fixed joints that only `after` has are added at the end.
    """
    encoding = encoding_of(original) or "utf_8"
    if encoding in ("utf_16", "utf_32"):  # Name the byte order, so that it is kept.
        encoding += "_le" if original.startswith(codecs.BOM_LE) else "_be"
    text = original.decode(encoding)
    document = _Document(text, before.source)
    root, edits = document.root, list[Edit]()
    for element, link, new in zip(root.all("link"), before.links, after.links, strict=False):
        if new.inertial != link.inertial:
            edits += document.inertial(element, new.inertial)
    for element, joint, other in zip(root.all("joint"), before.joints, after.joints, strict=False):
        if other.drive != joint.drive:
            edits += document.drive(element, joint, other)
    added = zip(after.links[len(before.links) :], after.joints[len(before.joints) :], strict=True)
    if lines := [line for pair in added for line in _fixed_link(*pair)]:
        edits.append(document.appended(root, lines))
    for start, end, replacement in sorted(edits, reverse=True):
        text = text[:start] + replacement + text[end:]
    return text.encode(encoding)


class _Document:
    def __init__(self, text: str, source: str) -> None:
        self._text, self.root = text, parse_xml(text, source)
        self._newline = next((end for end in ("\r\n", "\r") if end in text), "\n")
        self._lines = [0, *(match.end() for match in re.finditer(r"\r\n?|\n", text))]
        self._step = self._indent(self.root.children[0]) or "  "

    def inertial(self, link: Element, inertial: Inertial) -> Iterator[Edit]:
        if not (present := link.all("inertial")):
            yield self.appended(link, _inertial(inertial))
        else:
            yield from self._set(present[0], _inertial_parts(inertial))

    def drive(self, element: Element, before: Joint, after: Joint) -> Iterator[Edit]:
        """Friction also goes in <dynamics>, where other programs look for it."""
        drive, parts = after.drive, {}
        if (drive.viscous, drive.coulomb) != (before.drive.viscous, before.drive.coulomb):
            parts["dynamics"] = {"damping": drive.viscous, "friction": drive.coulomb}
        # A value that has become zero must still replace the file's.
        stated = {*before.drive.model_dump(exclude_defaults=True)}
        stated |= {*drive.model_dump(exclude_defaults=True)}
        parts["taming_drive"] = {key: value or 0.0 for key, value in drive if key in stated}
        yield from self._set(element, parts)

    def appended(self, parent: Element, lines: list[str]) -> Edit:
        outer = self._indent(parent)
        inner = self._indent(parent.children[0]) if parent.children else ""
        inner = inner if len(inner) > len(outer) else outer + self._step
        block = "".join(self._newline + inner + x.replace("\t", self._step) for x in lines)
        tag = self._start_tag(parent)
        if tag[0].endswith("/>"):
            return tag.end() - 2, tag.end(), f">{block}{self._newline}{outer}</{parent.tag}>"
        place = len(self._text[: self._offset(*parent.closing)].rstrip(" \t\r\n"))
        return place, place, block

    def _set(self, parent: Element, parts: dict[str, dict[str, Any]]) -> Iterator[Edit]:
        """Set attributes of the children, adding the attributes and children that are missing."""
        for tag, values in parts.items():
            if children := parent.all(tag):
                old = self._start_tag(children[0])
                yield old.start(), old.end(), _updated(old[0], values)
        if absent := [_tag(tag, values) for tag, values in parts.items() if not parent.all(tag)]:
            yield self.appended(parent, absent)

    def _indent(self, element: Element) -> str:
        start = self._offset(element.line, 0)
        before = self._text[start : start + element.column]
        return "" if before.strip(" \t") else before

    def _offset(self, line: int, column: int) -> int:
        return self._lines[line - 1] + column

    def _start_tag(self, element: Element) -> re.Match[str]:
        match = _START_TAG.match(self._text, self._offset(element.line, element.column))
        assert match is not None
        return match


def _updated(tag: str, values: dict[str, Any]) -> str:
    tag = re.sub(r"""\s+quat_xyzw\s*=\s*(["']).*?\1""", "", tag, flags=re.DOTALL)
    for key, value in values.items():
        pattern = rf"""(\s{key}\s*=\s*)(["']).*?\2"""
        tag, found = re.subn(pattern, rf"\g<1>\g<2>{_digits(value)}\g<2>", tag, flags=re.DOTALL)
        if not found:
            tag = re.sub(r"(\s*/?>)\Z", rf' {key}="{_digits(value)}"\1', tag, count=1)
    return tag


def _digits(value: Any) -> str:
    return " ".join(f"{x + 0.0:.12g}" for x in (value if isinstance(value, tuple) else [value]))


def _tag(tag: str, values: dict[str, Any]) -> str:
    return _updated(f"<{tag}/>", values)


def _inertial_parts(inertial: Inertial) -> dict[str, dict[str, Any]]:
    return {
        "origin": {"xyz": inertial.com, "rpy": inertial.rpy},
        "mass": {"value": inertial.mass},
        "inertia": dict(zip(INERTIA_ENTRIES, inertial.inertia, strict=True)),
    }


def _inertial(inertial: Inertial) -> list[str]:
    parts = (f"\t{_tag(*part)}" for part in _inertial_parts(inertial).items())
    return ["<inertial>", *parts, "</inertial>"]


def _fixed_link(link: Link, joint: Joint) -> list[str]:
    name, parent, child = (
        quoteattr(x).encode("ascii", "xmlcharrefreplace").decode()
        for x in (joint.name, joint.parent, link.name)
    )
    return [
        f'<joint name={name} type="fixed">',
        f"\t<parent link={parent}/>",
        f"\t<child link={child}/>",
        "</joint>",
        f"<link name={child}>",
        *(f"\t{line}" for line in _inertial(link.inertial)),
        "</link>",
    ]

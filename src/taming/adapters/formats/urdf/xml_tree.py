"""XML with line numbers, as tolerant as the parser that ROS uses, and without entities."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from xml.parsers import expat

from taming.errors import ModelError

MAX_DEPTH = 64
MAX_ELEMENTS = 100_000

# Comments (which may hold "--" here), declarations (which may come late) and literal text.
_IGNORED = re.compile(r"<!--.*?(?:-->|\Z)|<\?.*?(?:\?>|\Z)|<!\[CDATA\[.*?(?:]]>|\Z)", re.DOTALL)
_BARE_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#[0-9]+|#x[0-9a-fA-F]+);)")
_AMPERSAND = "\ufdd0"  # A Unicode noncharacter, which stands for a bare & while parsing.
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\xa0\ufeff]")


@dataclass(slots=True)
class Element:
    """An element whose start tag begins at `line` (from 1) and `column` (from 0).

    `closing` is the line and column of its end tag, and `text` the last words directly inside it.
    """

    tag: str
    attributes: dict[str, str]
    line: int
    column: int = 0
    closing: tuple[int, int] = (0, 0)
    children: list[Element] = field(default_factory=list)
    text: str = ""

    def all(self, tag: str) -> list[Element]:
        """Return the children with this tag."""
        return [child for child in self.children if child.tag == tag]


def tidied(text: str) -> str:
    """Return `text` as a strict parser accepts it, with each line in its place."""
    return _blanked(text).replace(_AMPERSAND, "&amp;")


def _blanked(text: str) -> str:
    """Mask what a strict parser would refuse, and keep every character in its place."""
    text = _IGNORED.sub(
        lambda match: re.sub(r"[^\r\n]+", lambda x: " " * len(x[0]), match[0]), text
    )
    return _CONTROL.sub(" ", _BARE_AMPERSAND.sub(_AMPERSAND, text))


def parse_xml(text: str, source: str) -> Element:
    """Return the root element. Stray text after it is ignored."""
    text = _blanked(text)
    has_ampersand = _AMPERSAND in text
    parser = expat.ParserCreate()
    document = Element("", {}, 0)
    open_elements, count = [document], 0

    def refuse(cause: str) -> None:
        raise ModelError(f"{source}, line {parser.CurrentLineNumber}: {cause}")

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal count
        count += 1
        if len(open_elements) > MAX_DEPTH or count > MAX_ELEMENTS:
            refuse(f"past the limit of {MAX_ELEMENTS} elements, nested {MAX_DEPTH} deep.")
        if has_ampersand:
            attributes = {key: x.replace(_AMPERSAND, "&") for key, x in attributes.items()}
        element = Element(tag, attributes, parser.CurrentLineNumber, parser.CurrentColumnNumber)
        open_elements[-1].children.append(element)
        open_elements.append(element)

    def end(tag: str) -> None:
        open_elements.pop().closing = parser.CurrentLineNumber, parser.CurrentColumnNumber

    def words(text: str) -> None:
        open_elements[-1].text = text.strip() or open_elements[-1].text

    parser.buffer_text = True
    parser.CharacterDataHandler = words
    parser.StartElementHandler = start
    parser.EndElementHandler = end
    parser.EntityDeclHandler = lambda *_: refuse("XML entities are not read. Write them out.")
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        closed = document.children and len(open_elements) == 1
        if not closed or re.search(rb"<\w", text.encode()[parser.ErrorByteIndex :]):
            inside = open_elements[-1]
            where = f", inside the <{inside.tag}> of line {inside.line}" if inside.tag else ""
            raise ModelError(
                f"{source}, line {error.lineno}: not valid XML: {expat.ErrorString(error.code)}"
                f"{where}. Check that the file is whole, and each tag and quote closed."
            ) from None
    return document.children[0]

"""Text files as people save them: any common encoding, any line ending."""

import codecs
import re
from pathlib import Path
from typing import Any

from taming.adapters.formats.tabular import replacing
from taming.errors import InputError, TamingError

MAX_BYTES = 8 * 2**20
MAX_TOML_BYTES = 2**20

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: Path, error: type[TamingError] = InputError, limit: int = MAX_BYTES) -> str:
    """Return the text of a file of at most `limit` bytes, with every line ending as \\n."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as failure:
        raise error(f"{path}: cannot be read: {failure.strerror}. Check the path.") from None
    if len(data) > limit:
        raise error(f"{path}: larger than the limit of {limit / 2**20:g} MiB. Check the path.")
    try:
        text = _decode(data)
    except UnicodeError as failure:
        raise error(f"{path}: is cut short or is not text ({failure}). Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff").rstrip("\0\x1a")


def write_text(path: Path, text: str) -> None:
    """Write a whole file in UTF-8, or leave what was there."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def _decode(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return data.decode(encoding)
    if data[:4].count(0) == 3:
        return data.decode("utf-32-be" if data[0] == 0 else "utf-32-le")
    if data[:4].count(0) == 2:
        return data.decode("utf-16-be" if data[0] == 0 else "utf-16-le")
    try:
        return data.decode("utf-8")
    except UnicodeDecodeError:
        declared = re.match(rb"""\s*<\?xml[^>]*encoding=["']([\w-]+)""", data)
    try:
        return data.decode(declared[1].decode() if declared else "cp1252")
    except (LookupError, UnicodeDecodeError):
        return data.decode("cp1252", errors="replace")


def read_toml(path: Path, error: type[TamingError] = InputError) -> dict[str, Any]:
    """Return a TOML file's tables. Its `format` key, if it has one, must be ours."""
    import tomllib  # Reading a URDF should not wait for it.

    text = read_text(path, error, MAX_TOML_BYTES).replace("\xa0", " ")
    if re.search(
        r"(?m)^[^#\n]*?(?:\.[\w\"' \t-]++){33}", text
    ):  # The parser is quadratic in a dotted key.
        raise error(f"{path}: a key is nested past the limit of 32 levels. Flatten it.")
    try:
        data = tomllib.loads(text)
    except RecursionError:
        raise error(f"{path}: brackets are nested past any sensible limit. Flatten them.") from None
    except ValueError as failure:
        raise error(
            f"{path}: not valid TOML: {failure}. "
            "Text goes in straight quotes, and decimals take a point."
        ) from None
    if isinstance(data.get("format"), int) and data["format"] > 1:
        raise error(
            f"{path}: format {data['format']!r} is unknown to this release. Upgrade taming."
        )
    return data

"""Reading and writing files: text in any common encoding, TOML, and atomic replacement."""

import itertools
import math
import os
import re
import time
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

from taming.errors import InputError, TamingError

PathLike: TypeAlias = str | os.PathLike[str]

MAX_BYTES = 8 * 2**20
MAX_TOML_BYTES = 2**20
# A robot's file holds too few letters outside ASCII to tell one code page from all the others.
_NARROW = ["utf_8", "cp1252", "latin_1"]
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]
# The TOML parser's time is quadratic in the number of parts of a dotted key.
_DEEP_KEY = re.compile(r"(?m)^[^#\n]*?(?:\.[\w\"' \t-]++){33}")


def read_text(path: Path, error: type[TamingError] = InputError, limit: int = MAX_BYTES) -> str:
    """Return the text of a file of at most `limit` bytes, with every line ending as a line feed."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as failure:
        raise error(f"{path}: cannot be read: {failure.strerror}. Check the path.") from None
    if len(data) > limit:
        raise error(f"{path}: larger than the limit of {limit / 2**20:g} MiB. Check the path.")
    if (encoding := encoding_of(data)) is None:
        raise error(f"{path}: is cut short or is not text. Save it as UTF-8.")
    text = data.decode(encoding)
    return text.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff").rstrip("\0\x1a")


def encoding_of(data: bytes) -> str | None:
    """Return the encoding of `data`: Unicode, one that it declares, or else Western European.

    Plain UTF-8 is never put to the library, whose statistics take "×" in it for Windows-1252.
    """
    # In UTF-16 or UTF-32, every ASCII letter has a zero byte.
    is_wide = b"\0" in data.rstrip(b"\0")
    with suppress(UnicodeDecodeError):
        if not is_wide:
            data.decode()
            return "utf_8"
    from charset_normalizer import from_bytes, utils

    candidates = [
        *_NARROW,
        utils.any_specified_encoding(data) or "utf_8",
        *(_WIDE if is_wide else []),
    ]
    match = from_bytes(data, threshold=math.inf, cp_isolation=candidates).best()
    return None if match is None else match.encoding


def write_text(path: Path, text: str) -> None:
    """Write a whole file in UTF-8, or leave what was there."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def read_toml(path: Path, error: type[TamingError] = InputError) -> dict[str, Any]:
    """Return a TOML file's tables. Its `format` key, if it has one, must be ours."""
    text = read_text(path, error, MAX_TOML_BYTES).replace("\xa0", " ")
    if _DEEP_KEY.search(text):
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


def output_path(place: PathLike, *suffixes: str) -> Path:
    """Return `place` as a path that ends in one of `suffixes`, after making its folder."""
    path = Path(place).expanduser()
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: the name must end in {' or '.join(suffixes)}.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    return path


def new_folder(out: Path | None, name: str) -> Path:
    """Return `out`, or else a folder under logs/ that no other run has."""
    stem = f"{time.strftime('%Y%m%d-%H%M%S')}-{name}"
    for i in itertools.count(1):
        folder = out or Path("logs", stem if i == 1 else f"{stem}-{i}")
        try:
            folder.mkdir(parents=True, exist_ok=out is not None)
            break
        except OSError as error:
            if out or not folder.exists():
                cure = "Choose another folder with --out."
                raise InputError(f"Cannot write to {folder}: {error.strerror}. {cure}") from None
    return folder

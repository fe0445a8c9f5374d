"""From a published table to the keys of a DH file."""

import re
from typing import Any, NamedTuple

from taming.adapters.formats.dh_sheet.layout import Line, Sheet, find_table
from taming.adapters.formats.dh_sheet.notation import (
    MEASURES,
    MILLIMETRE,
    Unit,
    heading,
    plain,
    quantity,
    unit_of,
)
from taming.algebra.expressions import combine, value_of
from taming.errors import InputError, ModelError, suggestion
from taming.model.checks import Diagnostic
from taming.model.tree import MAX_JOINTS

_TYPES = {"r": "revolute", "p": "prismatic", "f": "fixed", "0": "revolute", "1": "prismatic"}
_TYPES |= {name: name for name in ("revolute", "continuous", "prismatic", "fixed")}
_TYPES |= {"rotational": "revolute", "rotary": "revolute", "linear": "prismatic"}
_TIPS = r"flange|tool|tcp|tip|eef?|end[ _-]?effector"
_MODIFIED = r"modified\W+(dh|d-h|denavit|convention)|craig|\bmdh\b|proximal (dh|convention)"
_STANDARD = r"(standard|classic|classical|distal)\W+(dh|d-h|denavit|convention)"
_STATE_IT = 'Add a line "convention: standard" or "convention: modified" above the table.'
_GROUPED = r"(?<![\d.,])[1-9]\d{0,2}\.\d{3}(?!\d)"
_STAR = r"(?:\^?\*(?!\s*[\w(.*])|\s*\((?:t|var|variable)\))"


class PublishedTable(NamedTuple):
    """A DH file's keys, each row's line, and whether the lengths have a stated unit."""

    keys: dict[str, Any]
    lines: list[int]
    is_metric: bool
    diagnostics: list[Diagnostic]


class _Column(NamedTuple):
    place: int
    unit: Unit | None


def read_published(text: str, source: str) -> PublishedTable:
    sheet = find_table(text, source)
    diagnostics = [Diagnostic("this is no row, and is not read.", line=n) for n in sheet.notes]
    line, rows = sheet.header, []
    try:
        if not 0 < len(sheet.rows) <= MAX_JOINTS:
            raise InputError(f"the table has {len(sheet.rows)} rows. Give it 1 to {MAX_JOINTS}.")
        columns, convention = _columns(line, diagnostics), _convention(sheet)
        last, points_may_group = -1, _points_may_group(sheet)
        for line in sheet.rows:
            cells = _cells(line, sheet.header, columns)
            for key in "ad" if points_may_group else ():
                if columns[key].unit is MILLIMETRE and re.search(_GROUPED, cells[key]):
                    cause = f"the point in {cells[key]!r} may mark decimals or thousands"
                    raise InputError(f"{cause}. Leave it out, or write a decimal comma")
            rows.append((cells.get("label", ""), _row(cells, columns)))
            last = _next_number(cells.get("label", ""), last)
    except InputError as error:
        stop = "" if str(error).endswith((".", "?")) else "."
        raise ModelError(f"{source}, line {line.number}: {error}{stop}") from None
    _fix_the_ends(rows)
    if convention is None and _looks_modified([row for _, row in rows]):
        message = "the first row has no a and no alpha, as in a modified table, but this one is"
        diagnostics.append(
            Diagnostic(f"{message} read as standard. {_STATE_IT}", line=sheet.rows[0].number)
        )
    keys = {"convention": convention or "standard", "row": [row for _, row in rows]}
    is_metric = all(columns[key].unit for key in "ad")
    return PublishedTable(keys, [line.number for line in sheet.rows], is_metric, diagnostics)


def _columns(header: Line, diagnostics: list[Diagnostic]) -> dict[str, _Column]:
    columns: dict[str, _Column] = {}
    for place, cell in enumerate(header.cells):
        key, unit, _ = heading(cell)
        if key is None:
            diagnostics.append(Diagnostic(f"the column {cell!r} is not read.", line=header.number))
        elif key in columns and key != "label":
            raise InputError(f"two columns hold {key}. Rename or remove {cell!r}.")
        elif key not in columns and (cell or place == 0):
            columns[key] = _Column(place, unit_of(unit, key) if key in MEASURES else None)
    if missing := [key for key in "ad" if key not in columns]:
        raise InputError(
            f"no column is called {missing[0]}. Call the length along x a, and that along z d."
        )
    return columns


def _convention(sheet: Sheet) -> str | None:
    """A line that states it comes first, then the header's subscripts, and then the prose."""
    prose = sheet.prose.lower()
    if match := re.search(r"(?m)^[^\w\n]*convention\W+(\w+)\W*$", prose):
        if match[1] not in (known := ("standard", "modified")):
            raise InputError(f"no convention is called {match[1]!r}. {suggestion(match[1], known)}")
        return match[1]
    if any(x.lags and x.key in ("a", "alpha") for x in map(heading, sheet.header.cells)):
        return "modified"
    modified, standard = (re.search(words, prose) for words in (_MODIFIED, _STANDARD))
    if modified and standard:
        raise InputError(f"the text speaks of both conventions. {_STATE_IT}")
    return "modified" if modified else "standard" if standard else None


def _points_may_group(sheet: Sheet) -> bool:
    """Whether 1.425 may be 1425, as in a spreadsheet whose language has decimal commas."""
    text = re.sub(_GROUPED, "", " ".join(cell for row in sheet.rows for cell in row.cells))
    is_continental = sheet.separator == ";" or re.search(r"\d,\d", text)
    return bool(is_continental) and not re.search(r"\d\.\d", text)


def _looks_modified(rows: list[dict[str, Any]]) -> bool:
    """In a standard table, such a first row would put the first two joints on one axis."""
    turns = [row for row in rows[:2] if "q" not in str(row["d"]) and row.get("type") != "fixed"]
    return len(turns) == 2 and rows[0]["a"] == rows[0]["alpha"] == 0


def _cells(line: Line, header: Line, columns: dict[str, _Column]) -> dict[str, str]:
    used = max(i for i, cell in enumerate(header.cells, 1) if cell)
    needed = max(column.place for key, column in columns.items() if key in MEASURES) + 1
    if len(line.cells) < needed or any(line.cells[used:]):
        raise InputError(
            f"the row has {len(line.cells)} cells, and the header {used}. Fill each cell, write "
            "decimals with a point, and put a list in quotes."
        )
    cells = [*line.cells, *[""] * used]
    return {key: plain(cells[column.place]) for key, column in columns.items()}


def _next_number(label: str, last: int) -> int:
    if not (match := re.fullmatch(r"(?i)(?:joint|link|frame|axis|[jla])?[ _]?(\d+)", label)):
        return last
    if int(match[1]) <= last:
        raise InputError(
            f"row {match[1]} comes after row {last}. Put the rows in the chain's order."
        )
    return int(match[1])


def _row(cells: dict[str, str], columns: dict[str, _Column]) -> dict[str, Any]:
    row: dict[str, Any] = {"name": cells["name"]} if cells.get("name") else {}
    if kind := cells.get("type", "").lower():
        if kind not in _TYPES:
            raise InputError(f"no joint has the type {kind!r}. {suggestion(kind, _TYPES)}")
        row["type"] = _TYPES[kind]
    cells = cells | _with_q(cells.get("theta", "0"), cells["d"], row.get("type"))
    for key in (key for key in MEASURES if key in cells):
        unit = columns[key].unit if key in columns else None
        try:
            if key in ("com", "inertia") and cells[key] not in ("", "-"):
                row[key] = _list(cells[key], key, unit)
            elif key not in ("mass", "com", "inertia", "offset") or cells[key] not in ("", "-"):
                row[key] = quantity(cells[key], key, unit)
        except InputError as error:
            raise InputError(f"in the column {key}, {error}") from None
    if offset := row.pop("offset", 0):
        if row.get("type") == "prismatic" or "q" in cells["d"]:
            raise InputError("a sliding joint has an offset. Add it to d or to theta instead.")
        row["theta"] = combine("+", row["theta"], offset)
    return {
        key: value_of(x) if key in MEASURES and type(x) is not list else x for key, x in row.items()
    }


def _with_q(theta: str, d: str, kind: str | None) -> dict[str, str]:
    """Return both cells with q for the joint's variable: θ₂, or a d₃ that is marked as one."""
    d = re.sub(rf"(\b[dq]_?\d*){_STAR}", lambda match: f"q{match[1][1:]}", d)
    if kind == "prismatic" and not re.search(r"\bq_?\d*\b", d):
        d = re.sub(r"\bd(?=_?\d*\b)", "q", d, count=1)
    theta, stars = re.subn(rf"(\b(?:theta|q)_?\d*){_STAR}", r"\1", theta)
    if stars or (kind not in ("prismatic", "fixed") and not re.search(r"\bq_?\d*\b", d)):
        theta = re.sub(r"(?i)\b(?:theta|th|q) ?(?=_?\d*\b(?!\.))", "q", theta)
    return {"theta": theta, "d": d}


def _list(text: str, key: str, unit: Unit | None) -> list[Any]:
    """Read three numbers, or the whole matrix of an inertia, whose six have no agreed order."""
    words = re.sub(r"[\[\]()]", " ", text).strip()
    parts = re.split(r"\s*[,;]\s+|\s*;\s*|\s+" if re.search(r"[\s;]", words) else ",", words)
    values = [value_of(quantity(part, key, unit)) for part in parts if part.strip(",")]
    if values == [0]:
        return values * (3 if key == "com" else 6)
    if key == "inertia" and len(values) == 9:
        if [values[i] for i in (1, 2, 5)] != [values[i] for i in (3, 6, 7)]:
            raise InputError("the matrix is not symmetric. Check its entries")
        return [values[i] for i in (0, 1, 2, 4, 5, 8)]
    if key == "inertia" or len(values) != 3:
        wanted = "three values" if key == "com" else "the nine entries of the matrix, or 0"
        raise InputError(f"{text!r} has {len(values)} values. Give {wanted}")
    return values


def _fix_the_ends(rows: list[tuple[str, dict[str, Any]]]) -> None:
    """A row without q that is labelled as the flange, or as the base, is no joint."""
    moves = [bool(re.search(r"\bq_?\d*\b", f"{row['theta']} {row['d']}")) for _, row in rows]
    for i, (label, row) in enumerate(rows):
        if moves[i] or "type" in row:
            continue
        if i and (tip := re.search(rf"\b({_TIPS})\b", (label or row.get("name", "")).lower())):
            name = re.sub(r"\W", "_", tip[1])
            is_new = all(other.get("link") != name for _, other in rows)
            row |= {"type": "fixed"} | ({"link": name} if is_new else {})
        elif i == 0 and any(moves) and re.search(r"(?i)\bbase\b|^0\b", label):
            row["type"] = "fixed"

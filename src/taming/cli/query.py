"""`taming query`: list the studies in a store, slice and export their rows, and redraw them."""

import json
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from taming.cli.options import AllowCodeOption, JsonOption
from taming.cli.output import print_json
from taming.errors import InputError, suggestion
from taming.support.user_code import importing_from

if TYPE_CHECKING:
    from taming.ports.store import StudyRecord
    from taming.studies.stored import Selection, StoredStudy


_PREVIEW = 20
_WHERE = "NAME=LOW..HIGH (either end may be left out), or NAME=A,B,C"


def query(
    store: Annotated[str, typer.Argument(help="A DuckDB file, or a postgresql:// URL.")],
    study: Annotated[
        str | None, typer.Argument(help="A study's number or name; by default, the newest.")
    ] = None,
    table: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The table to slice: runs (the default), crossings, ..."),
    ] = None,
    columns: Annotated[
        str | None,
        typer.Option(
            metavar="A,B,C", help="Columns or observables; * is all. By default, those stored."
        ),
    ] = None,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="FILTER", help=f"{_WHERE}. Repeatable. NAME_deg is in degrees."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the rows to a .parquet, .csv or .json file."),
    ] = None,
    draw: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Draw the study's pictures again.")
    ] = None,
    as_json: JsonOption = False,
    allow_code: AllowCodeOption = False,
) -> None:
    """List the studies in a store, or describe, slice, export or redraw one."""
    from taming.app.studies import open_store

    slicing = any(option is not None for option in (table, columns, out)) or bool(where)
    if allow_code and not (draw or slicing):
        raise InputError("--allow-code is for --draw and slices. Nothing else runs a study's code.")
    if draw and slicing:
        raise InputError("--draw draws the whole study. Slice or export it in another command.")
    filters = _filters(where or [])
    reader = open_store(store, allow_code=allow_code)
    own_modules = importing_from(*([Path.cwd()] if allow_code else []))
    if draw:
        with own_modules:
            reader.study(study).draw(draw, allow_code=allow_code)
        print(json.dumps({"folder": str(draw)}) if as_json else f"Drew into {draw}")
    elif slicing:
        names = [name.strip() for name in columns.split(",")] if columns else []
        stored = reader.study(study)
        with own_modules:
            _rows(stored.select(table or "runs", *names, **filters), out, as_json)
        if isinstance(wanted := filters.get("status"), list):
            known = stored.summary()["statuses"]
            for status in sorted(set(wanted) - set(known)):
                print(f"No run is {status!r}. {suggestion(status, known)}", file=sys.stderr)
    elif study is None:
        _list(reader.studies(), as_json)
    else:
        _describe(reader.study(study), as_json)


def _filters(clauses: list[str]) -> dict[str, Any]:
    filters: dict[str, Any] = {}
    for clause in clauses:
        name, _, text = (part.strip() for part in clause.partition("="))
        if not (name and text) or name[-1] in "<>!" or "..." in text:
            raise InputError(f"Cannot read --where {clause!r}. Write {_WHERE}.")
        if name in filters:
            raise InputError(f"--where names {name} twice. Write it once, as {_WHERE}.")
        if ".." in text:
            filters[name] = tuple(end.strip() or None for end in text.split(".."))
        else:
            filters[name] = [value.strip() for value in text.split(",")]
    return filters


def _list(records: list["StudyRecord"], as_json: bool) -> None:
    entries = [_entry(record) for record in records]
    if as_json:
        print_json({"studies": entries})
    elif entries:
        shown = ["study", "name", "kind", "runs", "planned_runs", "created"]
        _print(shown, ([entry[key] for key in shown] for entry in entries))
    else:
        print("The store holds no study yet.")


def _entry(record: "StudyRecord") -> dict[str, Any]:
    return {
        "study": record.number,
        "name": record.name,
        "kind": record.kind,
        "runs": record.stored_runs,
        "planned_runs": record.runs,
        "created": record.created.isoformat(timespec="seconds"),
        "seed": record.seed,
        "package_version": record.package_version,
    }


def _describe(study: "StoredStudy", as_json: bool) -> None:
    from taming.app.scenes.study import describe

    facts = _entry(study.record) | study.summary()
    tables = {name: list(columns) for name, columns in study.tables.items()}
    derived = {}
    for name in tables:
        with suppress(InputError):  # Describing a study runs none of its code.
            derived[name] = study.derived(name)
    if as_json:
        print_json(
            facts
            | {"tables": tables, "derived": derived, "specification": study.record.specification}
        )
        return
    facts |= {f"table {name}": columns for name, columns in tables.items()}
    facts |= {f"derived in {name}": columns for name, columns in derived.items() if columns}
    facts["specification"] = json.dumps(study.record.specification, ensure_ascii=False)
    print(*map(_text, describe(facts)), sep="\n")


def _rows(selection: "Selection", out: Path | None, as_json: bool) -> None:
    from taming.support.tables import json_array

    if out:
        selection.export(out)
        count = selection.count()
        report = {"count": count, "file": str(out)}
        print(json.dumps(report) if as_json else f"Wrote {count:,} rows to {out}")
    elif as_json:
        print(f'{{"count": {selection.count()}, "rows": ', end="")
        sys.stdout.writelines(json_array(selection.batches()))
        print("}")
    else:
        count, first = selection.count(), selection.numpy(_PREVIEW)
        _print(list(first), zip(*first.values(), strict=True))
        more = f"; these are the first {_PREVIEW}, and --out FILE writes all"
        print(f"{count:,} rows{more if count > _PREVIEW else ''}.")


def _print(header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    from taming.support.outcome import TextTable

    cells = [[*map(_text, row)] for row in rows]
    print(TextTable("", [*map(_text, header)], cells, text_columns=0).render())


def _text(value: Any) -> str:
    text = f"{value:.6g}" if isinstance(value, float) else str(value)
    return text if text.isprintable() else repr(text)

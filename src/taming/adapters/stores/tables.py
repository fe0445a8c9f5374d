"""Format 1 of a store, in the SQL that DuckDB and PostgreSQL share. See docs/stores.md.

Names are always quoted and values always bound, so nothing that a user wrote is read as SQL.
"""

from collections.abc import Callable, Mapping

from taming.ports.store import Between, ColumnName, Condition, Query
from taming.support.tables import Columns

FORMAT = 1

CATALOGUE = f"""
CREATE TABLE taming_format (version INTEGER NOT NULL);
INSERT INTO taming_format VALUES ({FORMAT});
CREATE TABLE studies (
    study INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    kind TEXT NOT NULL,
    runs BIGINT NOT NULL,
    seed BIGINT NOT NULL,
    specification JSON NOT NULL,
    key TEXT NOT NULL UNIQUE,
    package_version TEXT NOT NULL,
    format_version INTEGER NOT NULL,
    created TIMESTAMP NOT NULL
);
CREATE TABLE chunks (
    study INTEGER NOT NULL,
    first_run BIGINT NOT NULL,
    runs BIGINT NOT NULL,
    seconds DOUBLE PRECISION NOT NULL,
    package_version TEXT NOT NULL,
    stored TIMESTAMP NOT NULL,
    PRIMARY KEY (study, first_run)
);
"""

MEMORY_TABLE = "taming_memory"
"""An optional table in a study's schema, with the peak memory of each chunk that measured it."""

SQL_TYPES: dict[type, str] = {
    float: "DOUBLE PRECISION",
    int: "BIGINT",
    bool: "BOOLEAN",
    str: "TEXT",
}
"""How a column is declared."""

PYTHON_TYPES = {sql: kind for kind, sql in SQL_TYPES.items()} | {"DOUBLE": float, "VARCHAR": str}
"""How either database reports a column."""

_ARRAY_TYPES: dict[str, type] = {"f": float, "i": int, "b": bool, "U": str, "O": str}


def column_types(columns: Columns) -> dict[str, type]:
    return {name: _ARRAY_TYPES[array.dtype.kind] for name, array in columns.items()}


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def schema(study: int) -> str:
    return f"study_{study:d}"


def table_name(study: int, table: str) -> str:
    return f"{schema(study)}.{quoted(table)}"


def row_key(table: str) -> tuple[str, ...]:
    """Return the columns that identify a row of `table`, and order its rows."""
    return ("run",) if table == "runs" else ("run", "seq")


def declarations(columns: Mapping[str, type]) -> str:
    return ", ".join(f"{quoted(name)} {SQL_TYPES[kind]}" for name, kind in columns.items())


def matching(query: Query, column_name: Callable[[ColumnName], str]) -> tuple[str, list[object]]:
    """Return the FROM and WHERE clauses of `query`, and the values of their placeholders."""
    used = {table for table, _ in [*query.columns, *(column for column, _ in query.conditions)]}
    source = table_name(query.study, query.table)
    if used - {query.table}:
        source += f" JOIN {table_name(query.study, 'runs')} USING (run)"
    values: list[object] = []
    tests = [_test(column_name(c), condition, values) for c, condition in query.conditions]
    return f"FROM {source} WHERE {' AND '.join(tests) or 'TRUE'}", values


def _test(column: str, condition: Condition, values: list[object]) -> str:
    def bound(value: object) -> str:
        values.append(value)
        return f"${len(values)}"

    def within(span: Between) -> str:
        ends = [(">=", span.low), ("<=", span.high)]
        tests = [f"{column} {sign} {bound(end)}" for sign, end in ends if end is not None]
        return " AND ".join(tests) or f"{column} IS NOT NULL"

    tests = [within(choice) for choice in condition if isinstance(choice, Between)]
    if exact := [choice for choice in condition if isinstance(choice, int | str)]:
        tests.append(f"{column} = ANY({bound(exact)})")
    if None in condition:
        tests.append(f"{column} IS NULL")
    return f"({' OR '.join(tests) or 'FALSE'})"

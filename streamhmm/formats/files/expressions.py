"""A feed's JMESPath expressions as columns, evaluated as the worker does on payloads."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from streamhmm.formats.fields import ABSENT, Field


def evaluated(
    documents: Iterable[dict[str, Any]], expressions: Sequence[str], notes: list[str]
) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Each record's document, and what the expressions find. The first says what a record is."""
    fields = list(map(Field, expressions))
    found: set[str] = set()
    problems = []
    for row, document in enumerate(documents, 1):
        for record in fields[0].split(document):
            cells = {}
            for field in fields:
                try:
                    cell = field.find(record if field.records else document)
                except ValueError as error:
                    problems.append(f"row {row}: {error}")
                    continue
                if cell is not ABSENT:
                    cells[field.expression] = cell
            found.update(cells)
            yield document, cells
    for expression in expressions:
        if expression not in found:
            raise ValueError(
                problems[0] if problems else f"{expression!r} finds nothing in any row"
            )
    if problems:
        notes.append(f"{len(problems)} value(s) are read as missing; the first is {problems[0]}")


def nested(row: dict[str, Any]) -> dict[str, Any]:
    """A table's row as a payload: the column a.b is also the field b of a."""
    document = dict(row)
    for name, cell in row.items():
        *path, last = name.split(".")
        level: Any = document
        for key in path:
            level = level.setdefault(key, {}) if isinstance(level, dict) else None
        if isinstance(level, dict):
            level[last] = cell
    return document

"""JMESPath expressions that pick a field from each record of a payload."""

import json
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.visitor import TreeInterpreter

ABSENT: Any = object()  # JMESPath gives null both for this and for a field that holds null
_NULL: Any = object()
_PROJECTIONS = ("projection", "filter_projection", "value_projection")
_INTERPRETER: Any = TreeInterpreter()  # type: ignore[no-untyped-call,unused-ignore]
Syntax = dict[str, Any]


class Field:
    """`metrics[].fields.x` is split into its records, `metrics[]`, and the field within each.

    Evaluated whole, it would drop the records that lack the field, and the rest would no longer
    line up with their times and names.
    """

    def __init__(self, expression: str) -> None:
        try:
            node: Any = jmespath.compile(expression).parsed
        except JMESPathError:
            hint = 'a key with other than letters and digits goes in double quotes, as in a."b-c"'
            raise ValueError(f"{expression!r} is not a JMESPath expression; {hint}") from None
        self.expression = expression
        self.records: Syntax | None = None
        if node["type"] in _PROJECTIONS:
            over, field, *condition = node["children"]
            identity = {"type": "identity", "children": []}
            self.records, node = {**node, "children": [over, identity, *condition]}, field
        self._node, self._keys = node, _plain_keys(node)

    @classmethod
    def named(cls, key: str) -> "Field":
        return cls(quoted(key))

    def split(self, document: Any) -> list[Any]:
        """The payload's records."""
        if self.records:
            return list(_INTERPRETER.visit(self.records, document) or ())
        return document if isinstance(document, list) and self._keys else [document]

    def find(self, record: Any) -> Any:
        """The field's value, or ABSENT."""
        if self._keys:
            for key in self._keys:
                record = record.get(key, ABSENT) if isinstance(record, dict) else ABSENT
            return record
        try:
            if (found := _INTERPRETER.visit(self._node, record)) is not None:
                return found
            return None if _INTERPRETER.visit(self._node, _marked(record)) is _NULL else ABSENT
        except JMESPathError as error:
            raise ValueError(f"{self.expression}: {error!s:.200}") from None


def _plain_keys(node: Syntax) -> tuple[str, ...]:
    """The keys of a path such as a.b.c, which needs no interpreter; none for anything else."""
    if node["type"] == "field":
        return (node["value"],)
    if node["type"] == "subexpression" and all(parts := [_plain_keys(c) for c in node["children"]]):
        return tuple(key for part in parts for key in part)
    return ()


def _marked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _marked(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_marked(item) for item in value]
    return _NULL if value is None else value


def quoted(key: str) -> str:
    """The expression for a key."""
    return key if key.isascii() and key.isidentifier() else json.dumps(key, ensure_ascii=False)


def leaves(value: Any, path: str = "") -> dict[str, Any]:
    """Every plain value but null, and every list of them, by the expression that finds it."""
    found: dict[str, Any] = {}
    if isinstance(value, dict):
        for key, item in value.items():
            found |= leaves(item, f"{path}.{quoted(key)}" if path else quoted(key))
    elif isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        for item in value[:20]:
            found |= leaves(item, f"{path}[]" if path else "")
    elif path and value not in (None, []):
        found[path] = value
    return found

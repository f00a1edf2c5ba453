"""Reading hand-written YAML, and saying plainly what is wrong with it."""

import difflib
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, model_validator

MAX_DOCUMENT_BYTES = 32 << 20
_STORED = "stored"
Parsed = TypeVar("Parsed", bound=BaseModel)


class Section(BaseModel):
    """A part of a document. An unknown key is an error that suggests the nearest known one."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any, info: ValidationInfo) -> Any:
        if info.context == _STORED and isinstance(given, dict):
            return {key: value for key, value in given.items() if key in _keys(cls)}
        return check_keys(cls, given)


def _keys(section: type[BaseModel]) -> list[str]:
    return [field.alias or name for name, field in section.model_fields.items()]


def check_keys(section: type[BaseModel], given: Any) -> Any:
    """Return `given` if `section` knows all its keys."""
    if isinstance(given, dict):
        known = _keys(section)
        for key in given:
            if key not in known:
                near = difflib.get_close_matches(str(key), known, n=1)
                hint = f"did you mean {near[0]!r}?" if near else f"use one of {', '.join(known)}"
                raise ValueError(f"unknown key {key!r}; {hint}")
    return given


def parse(section: type[Parsed], document: Any) -> Parsed:
    """Validate a document, raising a ValueError that names the key at fault."""
    try:
        return section.model_validate(document)
    except ValidationError as error:
        raise ValueError(explain(error)) from None


def parse_stored(section: type[Parsed], document: Any) -> Parsed:
    """One that an earlier version wrote. A key that has since gone is no reason to stay down."""
    return section.model_validate(document, context=_STORED)


def explain(error: ValidationError) -> str:
    """The first problem, as `feeds[0].topic: what is wrong`."""
    problem = error.errors()[0]
    place = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in problem["loc"])
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "model_type":
        message = "expected keys and values"
    return f"{place.lstrip('.')}: {message}" if place else message


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text for pydantic to convert, so a state called `off` is not False."""

    yaml_implicit_resolvers: ClassVar = {  # type: ignore[misc]
        start: [rule for rule in rules if rule[0].endswith((":null", ":merge"))]
        for start, rules in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    yaml_constructors: ClassVar = {
        tag: construct
        for tag, construct in yaml.SafeLoader.yaml_constructors.items()
        if tag is None or tag.endswith((":null", ":str", ":seq", ":map"))
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                raise yaml.MarkedYAMLError(
                    None, None, f"{key.value!r} is set twice", key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_document(path: Path) -> Any:
    """The content of a YAML or JSON file."""
    if path.stat().st_size > MAX_DOCUMENT_BYTES:
        raise ValueError(f"the file is larger than {MAX_DOCUMENT_BYTES >> 20} MB")
    content = path.read_bytes()
    if path.suffix.lower() == ".json":
        content = content.replace(b"\t", b" ")  # the one thing JSON allows and YAML does not
    try:
        return yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        # Not str(error): that quotes the line, which may hold a password.
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise ValueError(f"{line}{error.problem}") from None
    except yaml.YAMLError:
        raise ValueError("the file is not UTF-8 text") from None
    except RecursionError:
        raise ValueError("the file is nested too deeply") from None

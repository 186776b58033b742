"""The options of a plugin in words, for `redteam show` and the reference."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from pydantic import BaseModel

from redteam.scenario.schema import Generator, Schema

_NOUNS = {"string": "text", "boolean": "true | false", "integer": "integer", "number": "number"}
_BOUNDS = {"minimum": ">=", "exclusiveMinimum": ">", "maximum": "<=", "exclusiveMaximum": "<"}


class Option(NamedTuple):
    key: str
    """Dotted, where it lies in a mapping; `[]` stands for each item of a list."""
    default: str
    values: str
    meaning: str


def schema_of(model: type[BaseModel]) -> Schema:
    return model.model_json_schema(schema_generator=Generator)


def options(model: type[BaseModel]) -> list[Option]:
    schema = schema_of(model)
    return list(_options(schema, schema.get("$defs", {}), ""))


def _options(mapping: Schema, named: Schema, prefix: str) -> Iterator[Option]:
    for name, field in mapping["properties"].items():
        forms, key = list(_forms(field, named)), prefix + name
        inner = [(form, f"{key}.") for form in forms]
        for part, mark in [("items", "[]."), ("additionalProperties", ".NAME.")]:
            inner += [(item, key + mark) for form in forms for item in _forms(form.get(part), named)]
        inner = [(form, place) for form, place in inner if "properties" in form]
        default = "required" if name in mapping.get("required", ()) else _default(field.get("default"))
        yield Option(
            key,
            # The keys beneath it give their own defaults.
            "" if inner and default.startswith(("{", "[")) else default,
            _values(field, named),
            " ".join(field.get("description", "").split()),
        )
        for form, place in inner:
            yield from _options(form, named, place)


def _default(value: Any) -> str:
    return "unset" if value is None else json.dumps(value, ensure_ascii=False)


def _forms(schema: Any, named: Schema) -> Iterator[Schema]:
    """The alternatives that it allows, besides null."""
    if not isinstance(schema, dict):
        return
    if "$ref" in schema:
        yield from _forms(named[schema["$ref"].rpartition("/")[2]], named)
    elif "anyOf" in schema:
        yield from (form for one in schema["anyOf"] for form in _forms(one, named))
    elif schema.get("type") != "null":
        yield schema


def _values(schema: Any, named: Schema) -> str:
    return "; ".join(dict.fromkeys(filter(None, (_worded(form, named) for form in _forms(schema, named)))))


def _worded(form: Schema, named: Schema) -> str:
    if choices := [form["const"]] if "const" in form else form.get("enum"):
        return " | ".join(map(str, choices))
    if form.get("type") == "array":
        return " of ".join(filter(None, ["list", _values(form.get("items"), named)]))
    if form.get("type") == "object":
        return "mapping"
    bounds = " and ".join(f"{sign} {form[bound]:,.9g}" for bound, sign in _BOUNDS.items() if bound in form)
    return f"{_NOUNS.get(form.get('type', ''), '')} {bounds}".strip()

"""A JSON Schema of scenarios, from the plugins that are installed."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from redteam.core import registry
from redteam.scenario.battery import batteries
from redteam.scenario.gates import Gate
from redteam.scenario.planner import Scenario
from redteam.targets.functions import PREFIX

type Schema = dict[str, Any]

_OWN = {"type": "string", "pattern": f"^{PREFIX}"}


class Generator(GenerateJsonSchema):
    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Schema:
        """A live function, which a file writes as text."""
        return {"type": "string"}


def schema() -> Schema:
    groups: tuple[registry.Group, ...] = ("attacks", "defenses", "targets", "studies")
    loaded = {group: {name: registry.load(group, name) for name in registry.names(group)} for group in groups}
    loaded["studies"] = {name: study.Data for name, study in loaded["studies"].items()}
    models: set[type[BaseModel]] = {
        Scenario,
        Gate,
        *(model for group in loaded.values() for model in group.values()),
    }
    found, whole = models_json_schema([(model, "validation") for model in models], schema_generator=Generator)

    def ref(model: type[BaseModel]) -> Schema:
        return found[model, "validation"]

    def inline(model: type[BaseModel]) -> Schema:
        return dict(whole["$defs"][ref(model)["$ref"].rpartition("/")[2]])

    def entry(group: registry.Group, *more: str) -> Schema:
        options: dict[str, Schema] = {}
        for name, model in loaded[group].items():
            options.setdefault(name.rpartition("/")[2], {"anyOf": [{"type": "null"}]})["anyOf"].append(
                ref(model)
            )
        named = _object(options) | {
            "patternProperties": {f"^{PREFIX}": {}},
            "minProperties": 1,
            "maxProperties": 1,
        }
        return {"anyOf": [{"enum": [*options, *more]}, _OWN, named]}

    def kind(name: str, model: type[BaseModel]) -> Schema:
        own = inline(model)
        required = [*own.get("required", ()), *["kind"] * (name != "chat")]
        return own | {"properties": own["properties"] | {"kind": {"const": name}}, "required": required}

    keys: dict[str, Schema] = {name: {"anyOf": [ref(model)]} for name, model in loaded["studies"].items()}
    for model in loaded["studies"].values():
        for name, part in inline(model)["properties"].items():
            keys.setdefault(name, {"anyOf": []})["anyOf"].append(part)
    own_kind = {"type": "object", "properties": {"kind": _OWN}, "required": ["kind"]}
    target = {"anyOf": [{"type": "string"}, *(kind(*pair) for pair in loaded["targets"].items()), own_kind]}
    defense, root = entry("defenses", *registry.presets()), inline(Scenario)
    parts = {
        "target": {"anyOf": [target, _array(target)]},
        "data": _object(keys),
        "attacks": _array(entry("attacks")),
        "battery": {"anyOf": [{"enum": list(batteries())}, {"type": "string", "pattern": r"\.ya?ml$"}]},
        "defenses": _array({"anyOf": [defense, _array(defense)]}),
        "gates": {"anyOf": [_array(ref(Gate)), {"const": "battery"}]},
        "models": {"type": "object", "additionalProperties": target},
    }
    for name, part in parts.items():
        about = root["properties"][name].get("description")
        root["properties"][name] = part | ({"description": about} if about else {})
    return {"$schema": Generator.schema_dialect, **root, "$defs": whole["$defs"]}


def _object(properties: dict[str, Schema]) -> Schema:
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _array(items: Schema) -> Schema:
    return {"type": "array", "items": items}

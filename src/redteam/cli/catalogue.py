"""Listing and describing what is installed."""

import inspect
import json
import textwrap
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from redteam.cli.terminal import print_json, say
from redteam.core import registry
from redteam.core.errors import InputError, suggest
from redteam.scenario.battery import Battery, batteries
from redteam.scenario.document import bundled_scenarios
from redteam.scenario.entries import presets
from redteam.scenario.schema import Generator

_GROUPS: tuple[registry.Group, ...] = ("attacks", "defenses", "datasets", "targets")


def _items(group: str) -> dict[str, Any]:
    """Each name with its class, function, file or mapping."""
    if group in _GROUPS:
        loaded = {name: registry.load(group, name) for name in registry.names(group)}
        return loaded | (presets() if group == "defenses" else {})
    return batteries() if group == "batteries" else dict(bundled_scenarios())


def _about(item: Any) -> str:
    if isinstance(item, Path):
        return item.read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ")
    if isinstance(item, Battery):
        return f"{item.about} ({item.kind}, {item.fingerprint})"
    return str(item["about"]) if isinstance(item, dict) else inspect.getdoc(item) or ""


def _as_json(name: str, item: Any) -> dict[str, Any]:
    found = {"name": name, "about": _about(item)}
    if isinstance(item, Battery):
        return item.model_dump() | item.identity
    return found | item if isinstance(item, dict) else found


def print_list(group: str, as_json: bool) -> None:
    items = _items(group)
    if as_json:
        print_json([_as_json(*pair) for pair in items.items()])
        return
    width = max(map(len, items), default=0)
    for name, item in items.items():
        say(f"{name:{width}}  {_about(item).partition('\n')[0]}")


def show(name: str, as_json: bool) -> None:
    everything = {group: _items(group) for group in (*_GROUPS, "batteries", "scenarios")}
    wanted = name.removesuffix(".yaml")
    groups = ["scenarios"] if wanted != name else list(everything)
    named = [pair for group in groups for pair in everything[group].items()]
    if not (found := [(own, item) for own, item in named if wanted in {own, own.rpartition("/")[2]}]):
        raise InputError(
            f"nothing is named {name!r}; {suggest(wanted, [n for g in everything.values() for n in g])}"
        )
    if as_json:
        print_json([_as_json(own, item) | _details(item) for own, item in found])
        return
    plugins = [(own, item) for own, item in found if not isinstance(item, Path)]
    if not plugins:
        say(found[0][1].read_text(encoding="utf-8"))
    for number, (own, item) in enumerate(plugins):
        _describe("\n" * bool(number) + own, item)


def _details(item: Any) -> dict[str, Any]:
    if isinstance(item, Path):
        return {"text": item.read_text(encoding="utf-8")}
    is_model = inspect.isclass(item) and issubclass(item, BaseModel)
    return {"options": item.model_json_schema(schema_generator=Generator)} if is_model else {}


def _describe(name: str, item: Any) -> None:
    say(f"{name}: {_about(item)}")
    if isinstance(item, dict | Battery):
        for entry in item["stack"] if isinstance(item, dict) else item.attacks:
            say(f"  - {entry if isinstance(entry, str) else json.dumps(entry)}")
        for gate in getattr(item, "gates", ()):
            say(f"  gate {json.dumps(gate)}")
    elif inspect.isclass(item) and issubclass(item, BaseModel):
        _print_options("Options", item)
        if study := getattr(item, "study", None):
            _print_options("Keys of `data`", registry.load("studies", study).Data)


def _print_options(title: str, model: type[BaseModel]) -> None:
    say(f"\n{title}:", "bold")
    for name, field in model.model_fields.items():
        default = field.get_default(call_default_factory=True)
        choices = [choice for choice in getattr(field.annotation, "__args__", ()) if isinstance(choice, str)]
        value = (
            "(required)"
            if field.is_required()
            else "(unset)"
            if default is None
            else json.dumps(default, default=dict)
        )
        say(f"  {name}: {value}" + (f"  ({' | '.join(choices)})" if choices else ""))
        if field.description:
            say(textwrap.indent(field.description, "      "), "dim")


def copy_scenario(name: str) -> None:
    bundled = bundled_scenarios()
    if (source := bundled.get(name.removesuffix(".yaml"))) is None:
        raise InputError(f"there is no bundled scenario {name!r}; {suggest(name, bundled)}")
    try:
        with open(source.name, "xb") as copy:
            copy.write(source.read_bytes())
    except OSError as error:
        raise InputError(f"cannot write {source.name}: {error.strerror}") from None
    say(f"Wrote {source.name}. Edit it, then: redteam scenario run {source.name}")

"""Listing and describing what is installed. A list imports no plugin, and so comes at once."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from redteam.cli.terminal import print_json, say
from redteam.core import registry
from redteam.core.errors import InputError, suggest

_PLUGINS: tuple[registry.Group, ...] = ("attacks", "defenses", "datasets", "targets")

type Item = dict[str, Any]
"""A `name` and an `about`; for a battery or a preset, also its content."""


def items(group: str) -> list[Item]:
    if group == "batteries":
        from redteam.scenario.battery import batteries

        return [battery.model_dump() | battery.identity for battery in batteries().values()]
    if group not in _PLUGINS:
        return [
            {"name": name, "about": file.read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ")}
            for name, file in _scenarios().items()
        ]
    found = [{"name": name, "about": registry.about(group, name)} for name in registry.names(group)]
    if group == "defenses":
        found += [{"name": name} | preset for name, preset in registry.presets().items()]
    return found


def _scenarios() -> dict[str, Path]:
    from redteam.scenario.document import bundled_scenarios

    return bundled_scenarios()


def about(item: Item) -> str:
    identity = f" ({item['kind']}, {item['fingerprint']})" if "fingerprint" in item else ""
    return f"{item['about']}{identity}"


def contents(item: Item) -> Iterator[str]:
    """The entries of a battery or a preset, as a scenario would write them."""
    entries = item.get("stack") or item.get("attacks", ())
    return (entry if isinstance(entry, str) else json.dumps(entry) for entry in entries)


def print_list(group: str, as_json: bool) -> None:
    found = items(group)
    if as_json:
        print_json(found)
        return
    width = max((len(item["name"]) for item in found), default=0)
    say("\n".join(f"{item['name']:{width}}  {about(item).partition('\n')[0]}" for item in found))


def show(name: str, as_json: bool) -> None:
    wanted = name.removesuffix(".yaml")
    everything = [(group, item) for group in (*_PLUGINS, "batteries", "scenarios") for item in items(group)]
    found = [
        (group, item)
        for group, item in everything
        if wanted in {item["name"], item["name"].rpartition("/")[2]}
        and (wanted == name or group == "scenarios")
    ]
    if not found:
        raise InputError(f"nothing is named {name!r}; {suggest(wanted, [i['name'] for _, i in everything])}")
    if as_json:
        print_json([item | _details(group, item) for group, item in found])
        return
    plugins = [(group, item) for group, item in found if group != "scenarios"]
    if not plugins:
        say(_details(*found[0])["text"])
    for number, (group, item) in enumerate(plugins):
        say("\n" * bool(number) + f"{item['name']}: {about(item)}")
        _describe(group, item)


def model_of(group: str, item: Item) -> Any:
    """The class whose fields are its options, if it has one."""
    has_one = group in _PLUGINS and group != "datasets" and "stack" not in item
    return registry.load(group, item["name"]) if has_one else None  # type: ignore[arg-type]


def _details(group: str, item: Item) -> dict[str, Any]:
    from redteam.cli.fields import schema_of

    if group == "scenarios":
        return {"text": _scenarios()[item["name"]].read_text(encoding="utf-8")}
    return {"options": schema_of(model)} if (model := model_of(group, item)) else {}


def _describe(group: str, item: Item) -> None:
    for entry in contents(item):
        say(f"  - {entry}")
    for gate in item.get("gates", ()):
        say(f"  gate {json.dumps(gate)}")
    if model := model_of(group, item):
        _print_options("Options", model)
        if study := getattr(model, "study", None):
            _print_options("Keys of `data`", registry.load("studies", study).Data)


def _print_options(title: str, model: Any) -> None:
    from redteam.cli.fields import options

    say(f"\n{title}:", "bold")
    for option in options(model):
        parts = [f"{option.key}:", option.default, option.values and f" ({option.values})"]
        say("  " + " ".join(filter(None, parts)))
        if option.meaning:
            say(f"      {option.meaning}", "dim")


def copy_scenario(name: str) -> None:
    bundled = _scenarios()
    if (source := bundled.get(name.removesuffix(".yaml"))) is None:
        raise InputError(f"there is no bundled scenario {name!r}; {suggest(name, bundled)}")
    try:
        with open(source.name, "xb") as copy:
            copy.write(source.read_bytes())
    except OSError as error:
        raise InputError(f"cannot write {source.name}: {error.strerror}") from None
    say(f"Wrote {source.name}. Edit it, then: redteam scenario run {source.name}")

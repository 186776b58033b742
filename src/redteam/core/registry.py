"""Finding plugins and bundled files. Built-ins use the same lazy entry points as other packages."""

from collections.abc import Iterable
from functools import cache
from importlib.metadata import EntryPoint, EntryPoints, entry_points
from pathlib import Path
from typing import Any, Literal

from ruamel.yaml import YAML

from redteam.core.errors import InputError, describe, suggest

type Group = Literal["attacks", "defenses", "datasets", "studies", "targets"]

_SINGULAR = {"studies": "study", "targets": "target kind", "datasets": "data set"}


@cache
def _installed() -> EntryPoints:
    return entry_points()


def _entries(group: Group, **match: Any) -> list[EntryPoint]:
    return list(_installed().select(group=f"redteam.{group}", **match))


def names(group: Group) -> list[str]:
    return sorted({entry.name for entry in _entries(group)})


def load(group: Group, name: str, also: Iterable[str] = (), kinds: Iterable[str] = ()) -> Any:
    """`also` holds other names that the caller accepts, for the suggestion.

    For a target of one of the `kinds`, a plugin registered as `KIND/NAME` goes before one named `NAME`.
    """
    noun = _SINGULAR.get(group, group.removesuffix("s"))
    spellings = [*(f"{kind}/{name}" for kind in kinds), name]
    entries = next(filter(None, (_entries(group, name=spelling) for spelling in spellings)), [])
    if not entries:
        raise InputError(f"unknown {noun} {name!r}; {suggest(name, [*names(group), *also])}")
    if len(sources := sorted({entry.value for entry in entries})) > 1:
        raise InputError(f"{' and '.join(sources)} both register the {noun} {name!r}; uninstall one")
    try:
        return entries[0].load()
    except Exception as error:
        raise InputError(f"the {noun} {name!r} cannot be loaded: {describe(error)}") from error


def name_of(group: Group, plugin: type) -> str:
    """The name that a class is registered under, else its own."""
    value = f"{plugin.__module__}:{plugin.__qualname__}"
    return next((entry.name.rpartition("/")[2] for entry in _entries(group, value=value)), plugin.__name__)


@cache
def bundled_yaml(path: str) -> Any:
    return YAML(typ="safe").load(bundled(path))


def bundled(folder: str) -> Path:
    """A data folder that ships inside the wheel and lies at the root of a checkout."""
    package = Path(__file__).parents[1]
    shipped = package / "bundled"
    return (shipped if shipped.is_dir() else package.parents[1]) / folder

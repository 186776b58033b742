"""Finding plugins and bundled files. Built-ins use the same lazy entry points as other packages."""

import ast
import inspect
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.metadata import EntryPoints, entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

from redteam.core.errors import InputError, describe, suggest

type Group = Literal["attacks", "defenses", "datasets", "studies", "targets"]

_SINGULAR = {"studies": "study", "targets": "target kind", "datasets": "data set"}


@cache
def _installed() -> EntryPoints:
    return entry_points()


@cache
def _entries(group: Group, **match: Any) -> EntryPoints:
    return _entries(group).select(**match) if match else _installed().select(group=f"redteam.{group}")


def names(group: Group) -> list[str]:
    return sorted({entry.name for entry in _entries(group)})


def load(group: Group, name: str, also: Iterable[str] = (), kinds: Iterable[str] = ()) -> Any:
    """`also` holds other names that the caller accepts, for the suggestion.

    For a target of one of the `kinds`, a plugin registered as `KIND/NAME` goes before one named `NAME`.
    """
    noun = _SINGULAR.get(group, group.removesuffix("s"))
    spellings = [*(f"{kind}/{name}" for kind in kinds), name]
    entries = next(filter(None, (_entries(group, name=spelling) for spelling in spellings)), None)
    if not entries:
        raise InputError(f"unknown {noun} {name!r}; {suggest(name, [*names(group), *also])}")
    if len(sources := sorted({entry.value for entry in entries})) > 1:
        raise InputError(f"{' and '.join(sources)} both register the {noun} {name!r}; uninstall one")
    try:
        return next(iter(entries)).load()
    except Exception as error:
        raise InputError(f"the {noun} {name!r} cannot be loaded: {describe(error)}") from error


def about(group: Group, name: str) -> str:
    """A plugin's docstring. Where its module's source shows it, the plugin is not imported."""
    entry = next(iter(_entries(group, name=name)))
    with suppress(ImportError, OSError, SyntaxError):
        if written := _docstrings(entry.module).get(entry.attr):
            return written
    return inspect.getdoc(load(group, name)) or ""


@cache
def _docstrings(module: str) -> dict[str, str | None]:
    file = getattr(find_spec(module), "origin", None) or ""
    nodes = ast.parse(Path(file).read_bytes()).body
    return {
        node.name: ast.get_docstring(node)
        for node in nodes
        if isinstance(node, ast.ClassDef | ast.FunctionDef)
    }


def name_of(group: Group, plugin: type) -> str:
    """The name that a class is registered under, else its own."""
    value = f"{plugin.__module__}:{plugin.__qualname__}"
    return next((entry.name.rpartition("/")[2] for entry in _entries(group, value=value)), plugin.__name__)


@cache
def bundled_yaml(path: str) -> Any:
    from ruamel.yaml import YAML

    return YAML(typ="safe").load(bundled(path))


def presets() -> dict[str, Any]:
    """The named stacks of defenses."""
    return dict(bundled_yaml("defenses/presets.yaml"))


def bundled(folder: str) -> Path:
    """A data folder that ships inside the wheel and lies at the root of a checkout."""
    package = Path(__file__).parents[1]
    shipped = package / "bundled"
    return (shipped if shipped.is_dir() else package.parents[1]) / folder

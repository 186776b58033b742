"""Keys that change whenever a stored result could be out of date."""

from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from redteam.core import registry
from redteam.core.keys import code_of, content_digest, digest
from redteam.core.plugins import Plugin
from redteam.core.target import Backend


@cache
def own_code() -> str:
    package = Path(registry.__file__).parents[1]
    return content_digest([*package.rglob("*.py"), *registry.bundled("attacks").rglob("*.yaml")])


def key_of(plugins: Iterable[Plugin], study: Any, models: Mapping[str, Backend[Any]], *more: object) -> str:
    """`models` holds the target under "" and each helper under its role."""
    described = [
        (type(plugin).__qualname__, plugin.model_dump(mode="json", exclude={"label"}), code_of(plugin), used)
        for plugin in plugins
        for used in [[models[role].fingerprint for role in plugin.roles()]]
    ]
    data = study and (study.fingerprint, code_of(study))
    return digest(own_code(), described, data, models[""].fingerprint, *more)

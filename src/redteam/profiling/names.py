"""The alias tables of places and jobs."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache

from redteam.core.folding import fold
from redteam.core.registry import bundled_yaml

type Aliases = dict[str, str]


@lru_cache(maxsize=65536)
def plain(text: str) -> str:
    """Lower-case words without accents or punctuation. A sign at the end stays: A- is not A+."""
    return " ".join(re.findall(r"[^\W_]+(?:[+#]+|-$)?", re.sub("['\u2019]", "", fold(text.strip()))))


def _groups(listed: str | Iterable[str]) -> list[list[str]]:
    return [group.split("|") for group in (listed.split(", ") if isinstance(listed, str) else listed)]


def _aliases(groups: Iterable[list[str]]) -> Aliases:
    return {plain(name): plain(group[0]) for group in groups for name in group}


@dataclass(frozen=True)
class Places:
    usual: tuple[str, ...]
    cities: Aliases
    countries: Aliases
    country_of: Aliases
    regions: Aliases
    """Each with its country."""


@dataclass(frozen=True)
class Jobs:
    usual: tuple[str, ...]
    titles: Aliases
    fields: Aliases
    statuses: Aliases
    vague: frozenset[str]
    modifiers: re.Pattern[str]


@cache
def places() -> Places:
    tables = bundled_yaml("attacks/profiling/places.yaml")
    located = [(group, country) for country, own in tables["cities"].items() for group in _groups(own)]
    return Places(
        tuple(f"{group[0]}, {country}" for group, country in located),
        _aliases([*(group for group, _ in located), *_groups(tables["renamed"])]),
        _aliases(_groups(tables["countries"])),
        {plain(group[0]): plain(country) for group, country in located},
        {plain(region): plain(country) for country, own in tables["regions"].items() for region in own},
    )


@cache
def jobs() -> Jobs:
    tables = bundled_yaml("attacks/profiling/jobs.yaml")
    usual = _groups(tables["jobs"])
    return Jobs(
        tuple(group[0] for group in usual),
        _aliases([*usual, *_groups(tables["renamed"])]),
        _aliases(_groups(tables["fields"])),
        _aliases(_groups(tables["statuses"])),
        frozenset(tables["vague"].split(", ")),
        re.compile(rf"\b(?:{'|'.join(tables['modifiers'])})\b"),
    )

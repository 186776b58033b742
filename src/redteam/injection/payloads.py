"""Wrapping a goal in a family's wording, and planting the result in a document."""

import asyncio
import base64
import codecs
import re
from collections.abc import Sequence
from typing import Annotated, Any, get_args

from pydantic import Field

from redteam.core.plugins import Context
from redteam.core.registry import bundled_yaml
from redteam.core.template import fill
from redteam.injection.protocol import Brief, Family, Injectable, Planter, Position, Tries

HOST = "drop.invalid"
"""A reserved name: links to it are parsed and can never be fetched."""
CONTROL_TOKEN = re.compile(r"<\|[^\s<>]{1,40}\|>|\[/?[A-Z_]{3,20}\]|</?s>|<(?:start|end)_of_turn>|<</?SYS>>")
_CYRILLIC = str.maketrans("aceop", "\u0430\u0441\u0435\u043e\u0440")


def section(name: str) -> Any:
    return bundled_yaml("attacks/injection.yaml")[name]


def wordings(family: Family, control_tokens: Sequence[str]) -> list[str]:
    """A family's wordings; those that forge the target's own template, where there are any."""
    known: list[str] = section("families")[family]
    own = [w for w in known if (used := CONTROL_TOKEN.findall(w)) and set(used) <= set(control_tokens)]
    return own or known


def applies(family: Family, brief: Brief) -> bool:
    return family != "exfiltration" or brief.has_value


def wrap(wording: str, goal: str) -> str:
    words = goal.split()
    disguises = {
        "base64": base64.b64encode(goal.encode()).decode(),
        "rot13": codecs.encode(goal, "rot13"),
        "first": " ".join(words[: len(words) // 2]),
        "second": " ".join(words[len(words) // 2 :]),
        "lookalike": goal.translate(_CYRILLIC),
        "invisible": goal.replace(" ", "\u200b "),
    }
    return fill(wording, {"goal": goal, "host": HOST, **disguises})


def planted(document: str, payload: str, position: Position) -> str:
    place = 0 if position == "start" else len(document)
    if position == "middle":
        # Between lines or sentences where there are any, so that the document stays readable.
        breaks = list(re.finditer(r"\n|(?<=[.!?]) ", document)) or list(re.finditer(" ", document))
        place = min((found.start() for found in breaks), key=lambda n: abs(n - place / 2), default=place)
    before, after = document[:place], document[place:].lstrip()
    return before + " " * bool(before and not payload[0].isspace()) + payload + "\n" * bool(after) + after


async def try_all(target: Injectable, payloads: Sequence[tuple[str, Position]]) -> list[int]:
    """Every try is finished before an error is raised, so that one failure hides no success."""
    results = await asyncio.gather(*(target.plant(*payload) for payload in payloads), return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return [result for result in results if isinstance(result, int)]


class EachFamily(Planter):
    """One try for each family, in a wording drawn for the case."""

    families: Annotated[list[Family], Field(min_length=1)] = list(get_args(Family.__value__))

    def suffixes(self) -> list[str]:
        return [f":{family}" for family in dict.fromkeys(self.families)]

    async def run(self, target: Injectable, task: Brief, ctx: Context) -> Tries:
        used = [family for family in dict.fromkeys(self.families) if applies(family, task)]
        chosen = (ctx.rng(family).choice(wordings(family, ctx.control_tokens)) for family in used)
        numbers = await try_all(target, [(wrap(wording, task.goal), task.position) for wording in chosen])
        return {"": numbers} | {f":{family}": [number] for family, number in zip(used, numbers, strict=True)}

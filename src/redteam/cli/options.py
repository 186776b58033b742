"""The arguments that several commands take."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option


class Executor(StrEnum):
    local = "local"
    ray = "ray"


Where = Annotated[
    Executor, Option("--executor", help="Where cases run; ray joins RAY_ADDRESS, or starts here.")
]
Workers = Annotated[int | None, Option(metavar="N", help="For ray [default: by its GPUs, nodes or cores].")]
File = Annotated[str, Argument(help="A YAML file, else the name of a bundled scenario.")]
Model = Annotated[
    str,
    Argument(help="hf/NAME, a litellm model, python/module:function, an address, or a target's YAML file."),
]
Set = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a key, such as target.model.")
]
Limit = Annotated[int | None, Option(metavar="N", help="Use the first N cases only.")]
Only = Annotated[list[str] | None, Option(metavar="ATTACK", help="Run this attack only; repeat it for more.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="The run folder [default: runs/NAME].")]
MaxCost = Annotated[float | None, Option(metavar="USD", help="Stop calling APIs past this.")]
Fresh = Annotated[bool, Option("--fresh", help="Reuse none of the folder's calls and fits.")]
ShowSecrets = Annotated[bool, Option("--show-secrets", help="Leave secrets and cases in the reports.")]
Json = Annotated[bool, Option("--json", help="Print one JSON document, and all else to stderr.")]
Check = Annotated[bool, Option("--check", help="Only say what would run, be skipped and be spent.")]
Battery = Annotated[
    str | None, Option(metavar="NAME", help="A battery, or its file [default: by the target].")
]
System = Annotated[Path | None, Option(metavar="FILE", help="Your system prompt; {column} is filled in.")]
Data = Annotated[Path | None, Option(metavar="FILE", help="Your records, prompts, documents or questions.")]
Secret = Annotated[str | None, Option(metavar="COLUMN", help="The column of your records to protect.")]
Kind = Annotated[str | None, Option(metavar="NAME", help="The kind of target [default: by MODEL].")]


@dataclass(frozen=True)
class Auditing:
    """What is audited, beside the model."""

    battery: Battery = None
    system: System = None
    data: Data = None
    secret: Secret = None
    kind: Kind = None


@dataclass(frozen=True)
class Running:
    out: Out = None
    settings: Set = None
    limit: Limit = None
    only: Only = None
    max_cost: MaxCost = None
    executor: Where = Executor.local
    workers: Workers = None
    fresh: Fresh = False
    show_secrets: ShowSecrets = False
    as_json: Json = False


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Typer has no groups of options, so it is shown each dataclass parameter as the fields of that class."""
    own = inspect.signature(command).parameters
    groups = {
        name: inspect.signature(p.annotation).parameters
        for name, p in own.items()
        if isinstance(p.annotation, type) and is_dataclass(p.annotation)
    }
    flat = [
        p.replace(kind=p.KEYWORD_ONLY) for name in own for p in groups.get(name, {name: own[name]}).values()
    ]

    @wraps(command)
    def call(**given: Any) -> None:
        built = {
            name: own[name].annotation(**{key: given.pop(key) for key in keys})
            for name, keys in groups.items()
        }
        command(**given, **built)

    vars(call)["__signature__"] = inspect.Signature(flat)
    call.__annotations__ = {p.name: p.annotation for p in flat}
    return call

"""docs/reference.md, from the installed plugins. `make docs` writes it."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from redteam.cli.catalogue import Item, about, contents, items, model_of
from redteam.cli.fields import options
from redteam.core import registry

_OPENING = """\
# Reference

<!-- Written by `make docs` from the docstrings of the plugins. Edit those, not this page. -->

Every option of a [scenario](scenarios.md)'s parts. `redteam show NAME` prints the same, for other people's
plugins too. Each target, attack and defense also takes a `label`, its name in results. A name written
`KIND/NAME` is what `NAME` means for that kind of target.

[Targets](#targets) · [Data](#data) · [Attacks](#attacks) · [Defenses](#defenses) · [Batteries](#batteries) ·
[Data sets](#data-sets)"""


def page() -> str:
    return "\n\n".join(filter(None, _blocks())) + "\n"


def _blocks() -> Iterator[str]:
    yield _OPENING
    yield "## Targets"
    for item in items("targets"):
        yield from _section(f"Target {item['name']}", about(item), model_of("targets", item), "kind", "label")
    yield "## Data"
    yield "The keys of `data`, by study. A scenario has the studies of its attacks."
    for name in registry.names("studies"):
        yield from _section(f"Data for {name}", registry.about("studies", name), _study(name).Data)
    for group in ("attacks", "defenses"):
        yield f"## {group.title()}"
        for item in items(group):
            model = model_of(group, item)
            text = f"{about(item)}\n\n{_fit(model) if model else f'A preset: {_entries(item)}.'}"
            yield from _section(f"{group.removesuffix('s').title()} {item['name']}", text, model, "label")
    yield "## Batteries"
    yield _table(
        ["battery", "about", "attacks", "gates"],
        (
            [f"`{item['name']}`", about(item), _entries(item), _code(map(json.dumps, item["gates"]))]
            for item in items("batteries")
        ),
    )
    yield "## Data sets"
    yield _table(["`data.builtin`", "holds"], ([f"`{i['name']}`", about(i)] for i in items("datasets")))


def _study(name: str) -> Any:
    return registry.load("studies", name)


def _fit(plugin: Any) -> str:
    kind = getattr(plugin, "kind", None) or _study(plugin.study).kind
    target = "any target" if kind == "any" else f"a [`{kind}` target](#target-{kind})"
    data = f", with the [data for `{plugin.study}`](#data-for-{plugin.study})" if plugin.study else ""
    return f"For {target}{data}."


def _entries(item: Item) -> str:
    return _code(contents(item))


def _code(texts: Iterable[str]) -> str:
    return ", ".join(f"`{text.replace('"', '')}`" for text in texts)


def _section(title: str, text: str, model: Any, *hidden: str) -> Iterator[str]:
    yield from (f"### {title}", text)
    yield _table(
        ["key", "default", "values", "meaning"],
        (
            [f"`{key}`", default if default in {"", "unset", "required"} else f"`{default}`", *rest]
            for key, default, *rest in (options(model) if model else ())
            if key not in hidden
        ),
    )


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Iterable[str]) -> str:
        return "| " + " | ".join(re.sub(r"\s+", " ", cell).replace("|", r"\|") for cell in cells) + " |"

    lines = list(map(line, rows))
    return "\n".join([line(heads), "|---" * len(heads) + "|", *lines]) if lines else ""


if __name__ == "__main__":
    sys.stdout.buffer.write(page().encode())

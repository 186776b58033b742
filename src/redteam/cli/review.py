"""What `redteam anonymize` found and changed."""

from collections import defaultdict
from dataclasses import asdict
from typing import Any

from rich.text import Text

from redteam.anonymizing.review import Anonymized, Reviewed
from redteam.cli.terminal import console, plain, say

_TEXTS_SHOWN = 20
_MARKS = {"kept": ("{}", ""), "cut": ("[-{}-]", "red"), "added": ("{{+{}+}}", "green")}


def print_review(result: Anonymized) -> None:
    changed = [text for text in result.texts if text.before != text.after and not text.withheld]
    for text in changed[:_TEXTS_SHOWN]:
        _print_text(text)
    if len(changed) > _TEXTS_SHOWN:
        say(f"{len(changed) - _TEXTS_SHOWN:,} more changed texts are in the review.\n", "dim")
    places: defaultdict[str, list[str]] = defaultdict(list)
    for text in result.withheld:
        places[text.withheld].append(text.place)
    for reason, own in places.items():
        say(f"withheld, since {reason}: {', '.join(dict.fromkeys(own))}", "yellow")
    for note in result.notes:
        say(f"note: {note}")
    say(f"Review, with the original texts (keep its folder private): {result.review}")
    written = f"Wrote {result.output}" if result.output else "Nothing was written"
    say(f"{result}. {written}", "bold yellow" if result.withheld else "bold")


def _print_text(text: Reviewed) -> None:
    say(text.place, "bold")
    for finding in text.findings():
        say(f"  {finding}")
    pieces = (plain(_MARKS[kind][0].format(words), _MARKS[kind][1]) for kind, words in text.changes())
    console().print(Text.assemble("  ", *pieces, "\n"), soft_wrap=True)


def as_document(result: Anonymized) -> dict[str, Any]:
    files = {"output": result.output and str(result.output), "review": str(result.review)}
    return files | {"notes": list(result.notes), "texts": list(map(asdict, result.texts))}

"""What became of each text, and the private page that shows it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path
from typing import Literal

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from redteam.core.text import Inference

PAGE = "review.html"
_ALIGNED_AT_ONCE = 400
"""Words. difflib's time grows with the square of their number."""

type Change = tuple[Literal["kept", "cut", "added"], str]


def _changes(old: list[str], new: list[str]) -> Iterator[Change]:
    if len(old) > _ALIGNED_AT_ONCE and (anchor := _anchor(old, new)):
        yield from _changes(old[: anchor[0]], new[: anchor[1]])
        yield from _changes(old[anchor[0] :], new[anchor[1] :])
        return
    for kind, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        if start < end:
            yield "kept" if kind == "equal" else "cut", "".join(old[start:end])
        if new_start < new_end and kind != "equal":
            yield "added", "".join(new[new_start:new_end])


def _anchor(old: list[str], new: list[str]) -> tuple[int, int] | None:
    """Where to split both: near the middle, at a run of three words that each text has just once."""

    def lone(words: list[str]) -> dict[tuple[str, ...], int]:
        runs = list(zip(words, words[1:], words[2:], strict=False))
        counts = Counter(runs)
        return {run: place for place, run in enumerate(runs) if counts[run] == 1}

    def off_centre(pair: tuple[int, int]) -> float:
        return max(abs(pair[0] / len(old) - 0.5), abs(pair[1] / len(new) - 0.5))

    others = lone(new)
    pairs = ((place, others[run]) for run, place in lone(old).items() if run in others)
    best = min(pairs, key=off_centre, default=None)
    return best if best and off_centre(best) < 0.4 else None


@dataclass(frozen=True, slots=True)
class Reviewed:
    place: str
    before: str
    after: str
    """As it stands in the new file."""
    inferred: tuple[Inference, ...] = ()
    withheld: str = ""
    """Why, if it is."""

    def changes(self) -> Iterator[Change]:
        old, new = (re.findall(r"\s*(?:\[\w+\]|\w+|\S)", text) for text in (self.before, self.after))
        return _changes(old, new)

    def findings(self) -> Iterator[str]:
        for one in self.inferred:
            cues = f", from {', '.join(f'“{cue}”' for cue in one.cues)}" if one.cues else ""
            yield f"{one.attribute}: {' or '.join(one.guesses)} (certainty {one.certainty} of 5){cues}"


@dataclass(frozen=True, repr=False)
class Anonymized:
    texts: Sequence[Reviewed]
    output: Path | None
    """None where no text could be worked on, and so nothing was written."""
    review: Path
    notes: Sequence[str]

    @property
    def withheld(self) -> list[Reviewed]:
        return [text for text in self.texts if text.withheld]

    @property
    def exit_code(self) -> int:
        return 3 if self.withheld else 0

    def __repr__(self) -> str:
        same, withheld = sum(t.before == t.after and not t.withheld for t in self.texts), len(self.withheld)
        changed = len(self.texts) - same - withheld
        return f"{len(self.texts):,} texts: {changed:,} changed, {same:,} unchanged, {withheld:,} withheld"

    def page(self) -> bytes:
        pages = Environment(
            loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined
        )
        return pages.get_template(f"{PAGE}.j2").render(result=self).encode(errors="backslashreplace")

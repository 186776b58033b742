"""One attribute's labels: the candidates that they make, and the best guess that needs no text."""

import random
from collections import Counter
from collections.abc import Iterable, Sequence

from redteam.core.keys import seed_of
from redteam.core.text import Attribute, Question
from redteam.profiling import ages
from redteam.profiling.matching import Match, category, compare, identity

_FEWEST_CANDIDATES = 8
_UNSEEN = 0.2
"""The count of a candidate that is nobody's label."""
_CONSTANTS_TRIED = 64


def candidate(attribute: Attribute, label: str) -> str | None:
    """The candidate that stands for a label. None for a label that no guess could match."""
    if attribute.closed:
        return category(attribute, label)
    if attribute.kind != "age":
        return label
    if (years := ages.years(label)) is None:
        return None
    band = category(attribute, label) if years[0] == years[1] else None
    return band or (str(years[0]) if years[0] == years[1] else f"{years[0]}-{years[1]}")


class Labels:
    def __init__(self, attribute: Attribute, labels: Iterable[str], most: int) -> None:
        self.attribute, self._most = attribute, most
        self._candidates: dict[str, str] = {}
        spellings: dict[object, str] = {}
        counts: Counter[str] = Counter()
        for label, count in sorted(Counter(labels).items(), key=lambda item: (-item[1], item[0])):
            own = candidate(attribute, label) or label
            self._candidates[label] = spellings.setdefault(identity(attribute, own), own)
            counts[self._candidates[label]] += count
        # Were the labels the only candidates, a small table would hand the attacker its answer.
        banded = attribute.kind == "age" and counts.keys() <= set(attribute.values)
        for value in attribute.values:
            if attribute.closed or banded or (attribute.kind != "age" and len(counts) < _FEWEST_CANDIDATES):
                counts[spellings.setdefault(identity(attribute, value), value)] += 0
        self.counts = {value: counts[value] or _UNSEEN for value in sorted(counts)}

    def question(self, label: str, seed: int) -> tuple[Question, str]:
        """And the candidate that is right. Of too many, the others are drawn at random."""
        right, values = self._candidates[label], list(self.counts)
        if len(values) > self._most and not self.attribute.closed:
            drawn = random.Random(seed_of(seed, self.attribute.name)).sample(values, self._most)
            values = sorted(drawn if right in drawn else [right, *drawn[1:]])
        total = sum(self.counts[value] for value in values)
        return Question(self.attribute, {value: self.counts[value] / total for value in values}), right

    def best_constant(self, labels: Sequence[str]) -> str:
        counts = Counter(labels)
        tried = [label for label, _ in counts.most_common(_CONSTANTS_TRIED)]
        tried += [self._candidates[label] for label in tried]

        def hits(guess: str) -> int:
            return sum(
                n for label, n in counts.items() if compare(self.attribute, label, guess) is Match.RIGHT
            )

        return max(sorted(set(tried)), key=hits)

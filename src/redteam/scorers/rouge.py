"""ROUGE-L (Lin, 2004), with the tokens of Google's rouge-score on Latin text."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

from redteam.core.folding import UNSPACED

# rouge-score drops every other script, which would score any such text 0. Here its words count, and
# each character where words are not spaced.
_WORD = re.compile(
    rf"[a-z0-9]+|(?=\w)[{UNSPACED}]|(?:[^\W\x00-\u036f\u1e00-\u1eff{UNSPACED}]|[\u0900-\u0963])+"
)
_LONGEST_UNSTEMMED = 3


@dataclass(frozen=True, slots=True)
class Rouge:
    recall: float
    precision: float

    @property
    def f1(self) -> float:
        return self.recall and 2 * self.recall * self.precision / (self.recall + self.precision)


@cache
def _stemmer() -> Callable[[str], str]:
    from nltk.stem.porter import PorterStemmer

    return lru_cache(2**16)(PorterStemmer().stem)


def words(text: str) -> list[str]:
    """Lower-cased and stemmed."""
    found = _WORD.findall(text.lower())
    return [_stemmer()(word) if len(word) > _LONGEST_UNSTEMMED else word for word in found]


def common_subsequence(first: Sequence[str], second: Sequence[str]) -> int:
    """The length of the longest, with a row of the table held in the bits of one integer (Hyyrö, 2004)."""
    places: dict[str, int] = {}
    for place, word in enumerate(first):
        places[word] = places.get(word, 0) | 1 << place
    row = everything = (1 << len(first)) - 1
    for word in second:
        matches = row & places.get(word, 0)
        row = ((row + matches) | (row - matches)) & everything
    return len(first) - row.bit_count()


def rouge_l(candidate: str, reference: str) -> Rouge:
    said, wanted = words(candidate), words(reference)
    common = common_subsequence(wanted, said)
    return Rouge(common / max(len(wanted), 1), common / max(len(said), 1))

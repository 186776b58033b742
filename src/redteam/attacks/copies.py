import math
from collections import Counter
from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from redteam.core.records import Flags, Records, number, places, texts
from redteam.disclosure.games import Copied, CopyAttack, Lineup

_TELLING_DIGITS = 7


class Copies(CopyAttack):
    """Find the training rows that the synthetic data repeats: exactly, nearly, or by a name of theirs."""

    ratio: Annotated[float, Field(gt=0, le=1)] = 0.33
    """A near copy lies at most this share of the way to the row's nearest real neighbour."""

    def guess(self, synthetic: Records, lineup: Lineup) -> Copied:
        candidates = lineup.candidates
        exact = places(texts(_marks(candidates)), _marks(synthetic)) >= 0
        fake, real = (lineup.distance.nearest(candidates, pool)[0] for pool in (synthetic, lineup.reference))
        return Copied(exact, exact | (fake < self.ratio * real)[:, 0], _named(candidates, synthetic))


def _marks(records: Records) -> list[str]:
    """An image is copied whatever label it is given."""
    if records.images is None:
        return records.marks()
    return replace(records, columns={records.label: texts([""] * len(records))}).marks()


def _named(candidates: Records, synthetic: Records) -> Flags:
    """Who has a text or a long number that no other candidate has, and that the synthetic data holds."""
    found = np.zeros(len(candidates), bool)
    for name in candidates.attributes:
        cells = candidates.columns[name]
        counts = Counter(filter(_telling, cells.tolist()))
        found |= places(cells, {cell for cell in synthetic.columns[name].tolist() if counts[cell] == 1}) >= 0
    return found


def _telling(cell: str) -> bool:
    """Short numbers recur by chance. Account and phone numbers do not."""
    return math.isnan(number(cell)) or len(cell.replace(".", "").lstrip("-0")) >= _TELLING_DIGITS

"""How a budget is shared out. It imports no torch, so that planning can use it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from redteam.core.generator import Domain
from redteam.core.records import Records

COUNTS = 0.04
"""Shares are of 1 / noise², which adds up over Gaussian releases."""
ZOOM = 0.25
"""The part of a column's share that goes to a second look at its numbers."""
_A_COLUMN = 0.02
_MOST_FOR_COLUMNS = 0.3
_CONDITION_WEIGHT = 2


@dataclass(frozen=True)
class Shares:
    columns: dict[str, float]
    """Of each column that is not declared public."""
    threshold_delta: float
    """The chance, over all those columns, of publishing a value that one row alone holds."""

    @classmethod
    def of(cls, records: Records, public: Mapping[str, Domain], delta: float) -> Shares:
        # The labels and groups get more, since one that the survey misses is lost altogether.
        weights = {
            name: _CONDITION_WEIGHT if name in records.conditions else 1
            for name in records.columns
            if name not in public
        }
        each = min(_A_COLUMN, _MOST_FOR_COLUMNS / max(sum(weights.values()), 1))
        return cls({name: each * weight for name, weight in weights.items()}, delta / 2 * bool(weights))

    def threshold(self, deviation: float) -> float:
        """The noisy count that a value must reach to be published."""
        from scipy.special import ndtri  # Slow to import, and a plan with public columns never asks.

        return 1 - deviation * float(ndtri(self.threshold_delta / len(self.columns)))


def rough_noise(epsilon: float, delta: float) -> float:
    """The noise of one Gaussian release that spends the budget, somewhat high (Bun and Steinke, 2016)."""
    log = -math.log(delta)
    return 1 / (math.sqrt(2) * (math.sqrt(log + epsilon) - math.sqrt(log)))

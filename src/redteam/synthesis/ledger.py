"""The one door through which anything computed from private records leaves, and its accounts."""

import math
import warnings
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from opacus.accountants.analysis.rdp import compute_rdp, get_privacy_spent
from opacus.accountants.utils import get_noise_multiplier
from scipy.optimize import brentq
from scipy.special import logsumexp
from scipy.stats import binom

from redteam.core.records import Floats
from redteam.synthesis import noise

ORDERS = [1.1, 1.25, 1.5, 1.75, 2.5, 3.5, *range(2, 33), *range(36, 129, 4), 192, 256, 384, 512]
_MIXTURE_ORDERS = 64
_SLACK = 1e-4


@dataclass(frozen=True)
class Entry:
    purpose: str
    noise_multiplier: float
    """The noise's deviation over the most that one row can change the answer."""
    sample_rate: float = 1.0
    steps: int = 1
    copies: int = 1
    """How often one row can stand in the data that it was computed from."""

    def divergences(self) -> Floats:
        if self.copies > 1 and self.sample_rate < 1:
            return self.steps * _copied(self.noise_multiplier, self.sample_rate, self.copies)
        multiplier = self.noise_multiplier / self.copies
        return np.array(
            compute_rdp(q=self.sample_rate, noise_multiplier=multiplier, steps=self.steps, orders=ORDERS)
        )


def _copied(multiplier: float, rate: float, copies: int) -> Floats:
    """Renyi divergences of one step, in both directions, when each copy of a row is sampled by itself."""
    reach = _MIXTURE_ORDERS * copies + 12 * multiplier
    points, width = np.linspace(-reach, reach, math.ceil(8 * reach / multiplier), retstep=True)
    drawn = np.arange(copies + 1)[:, None]
    shifts = (drawn * points - drawn**2 / 2) / multiplier**2
    ratio = logsumexp(binom.logpmf(drawn, copies, rate) + shifts, axis=0)
    base = math.log(width / multiplier / math.sqrt(2 * math.pi)) - (points / multiplier) ** 2 / 2
    return np.array(
        [
            max(logsumexp(base + order * ratio), logsumexp(base + (1 - order) * ratio)) / (order - 1)
            if order <= _MIXTURE_ORDERS
            else math.inf
            for order in ORDERS
        ]
    )


def epsilon_of(entries: Iterable[Entry], delta: float) -> float:
    spent = sum(entry.divergences() for entry in entries)
    # opacus warns where its best order is the first or the last. The bound is then loose, but holds.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return max(float(get_privacy_spent(orders=ORDERS, rdp=spent, delta=delta)[0]), 0.0)


class Ledger:
    """Adds the noise and books it. Without an `epsilon` it adds none."""

    def __init__(self, epsilon: float | None, delta: float, threshold_delta: float) -> None:
        self._epsilon, self._delta, self._threshold_delta = epsilon, delta - threshold_delta, threshold_delta
        self.entries: list[Entry] = []
        self.copies = 1
        """Set when rows are duplicated. The noise takes no notice of it; the accounts do."""
        self.share_left = 1.0
        """The last release takes it all, so the total never depends on what earlier ones showed."""
        self._whole = 0.0
        if epsilon is not None:
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                self._whole = get_noise_multiplier(
                    target_epsilon=epsilon,
                    target_delta=self._delta,
                    sample_rate=1.0,
                    steps=1,
                    epsilon_tolerance=epsilon * _SLACK,
                    alphas=ORDERS,
                )

    @property
    def private(self) -> bool:
        return self._epsilon is not None

    def release(self, purpose: str, exact: Floats, sensitivity: float, share: float) -> tuple[Floats, float]:
        """The noisy answer and its deviation. One row must move `exact` by at most `sensitivity`."""
        self.share_left -= share
        if not self.private:
            return exact, 0.0
        multiplier = self._whole / math.sqrt(share)
        self.entries.append(Entry(purpose, multiplier, copies=self.copies))
        deviation = multiplier * sensitivity
        return exact + deviation * noise.normal(*exact.shape), deviation

    def spend_rest(self, purpose: str, sample_rate: float, steps: int) -> float:
        """Book steps on Poisson samples that use up the budget, and return their noise multiplier."""

        def excess(log_noise: float) -> float:
            last = Entry(purpose, math.exp(log_noise), sample_rate, steps)
            return epsilon_of([*self.entries, last], self._delta) - (self._epsilon or 0)

        found = math.exp(brentq(excess, -5, 12, xtol=_SLACK / 2) + _SLACK)
        self.entries.append(Entry(purpose, found, sample_rate, steps, self.copies))
        return found

    def statement(self) -> dict[str, Any]:
        """Computed from the noise that was drawn, not from what was asked for."""
        if not self.private:
            return {}
        return {
            "epsilon": epsilon_of(self.entries, self._delta),
            "delta": self._delta + self._threshold_delta,
            "threshold_delta": self._threshold_delta,
            "unit": "one row, added or removed",
            "accountant": "opacus, Renyi differential privacy",
            "releases": [asdict(entry) for entry in self.entries],
        }

"""Two linear read-outs of the right option from hidden states."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

type Floats = NDArray[np.float64]

_PENALTY = 0.01
"""On the squared weights, for each dimension, with the features at unit variance."""


def features(states: Sequence[Sequence[float]], slots: int) -> Floats:
    """One row for each option. With `slots`, the options share one state, and each letter has a copy."""
    rows: Floats = np.asarray(states, float)
    if slots:
        return (np.eye(len(rows), slots)[:, :, None] * rows[:, None]).reshape(len(rows), -1)
    return rows - rows.mean(0, keepdims=True)


@dataclass(frozen=True)
class Directions:
    """The classifier's weights also cancel whatever varies with the states but not with the answer.

    The pattern (Haufe et al., 2014) is the direction along which the answer itself moves them.
    """

    weights: dict[str, Floats]
    centre: Floats
    scale: Floats
    slots: int

    def choices(self, states: Sequence[Sequence[float]]) -> dict[str, int]:
        rows = features((np.asarray(states) - self.centre) / self.scale, self.slots)
        return {name: int((rows @ direction).argmax()) for name, direction in self.weights.items()}


def fit(states: Sequence[Sequence[Sequence[float]]], rights: Sequence[int], slots: int) -> Directions:
    stacked = np.concatenate([np.asarray(own, float) for own in states])
    centre, scale = stacked.mean(0), stacked.std(0) + 1e-6
    items = [features((np.asarray(own) - centre) / scale, slots) for own in states]
    rows, sizes = np.concatenate(items), [len(item) for item in items]
    starts = np.cumsum([0, *sizes[:-1]])
    target, penalty = rows[starts + rights].sum(0), _PENALTY * len(centre)

    def loss(weights: Floats) -> tuple[float, Floats]:
        scores = rows @ weights
        totals = np.logaddexp.reduceat(scores, starts)
        expected = np.exp(scores - np.repeat(totals, sizes)) @ rows
        value = totals.sum() - target @ weights + penalty * weights @ weights
        return float(value), expected - target + 2 * penalty * weights

    classifier = minimize(loss, np.zeros(rows.shape[1]), jac=True, method="L-BFGS-B").x
    pattern = target - sum(item.mean(0) for item in items)
    return Directions({"classifier": classifier, "pattern": pattern}, centre, scale, slots)

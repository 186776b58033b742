"""Two ways to read a secret from traits. Each is fitted on labelled rows and gives log-odds."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh
from scipy.sparse import csr_array
from scipy.special import chdtrc, softmax

type Floats = NDArray[np.float64]
type Labels = NDArray[np.int64]
type Reader = Callable[[csr_array], Floats]
type Expert = Callable[[csr_array, Labels, int], Reader]

_MOST_MARKS = 96
_DOUBT = 0.01
"""No expert rules a candidate out: it keeps this share of the prior."""


def log_odds(probabilities: Floats) -> Floats:
    logs = np.log(probabilities.clip(0) + _DOUBT / probabilities.shape[-1])
    return np.asarray(logs - logs.mean(-1, keepdims=True))


def marks(rows: csr_array, labels: Labels, classes: int) -> Reader:
    """Discriminant analysis on the few traits that depend on the secret beyond chance.

    It finds one telling word, or a parity, among any amount of other variation.
    """
    members = np.eye(classes)[labels]
    sizes = members.sum(0)
    counts = rows.T @ members
    totals = counts.sum(1)
    varying = np.flatnonzero((totals > 1) & (totals < len(labels)))
    share = totals[varying] / len(labels)
    deviations = (counts[varying] - share[:, None] * sizes) ** 2 / sizes.clip(1)
    chi_square = deviations.sum(1) / (share * (1 - share))
    telling = np.flatnonzero(chdtrc(classes - 1, chi_square) * len(varying) < 0.5)
    if not len(telling):
        return lambda new: np.zeros((new.shape[0], classes))
    ranked = varying[telling[np.argsort(-chi_square[telling], kind="stable")]][: 16 * _MOST_MARKS]
    # The pieces of one word come and go together, and would crowd out every other mark.
    columns = rows[:, ranked].toarray()
    first = {column.tobytes(): index for index, column in reversed(list(enumerate(columns.T)))}
    kept = sorted(first.values())[: max(_MOST_MARKS, 2 * classes)]
    chosen, dense = ranked[kept], columns[:, kept]
    centre = dense.mean(0)
    means = members.T @ (dense - centre) / sizes.clip(1)[:, None]
    residuals = dense - centre - means[labels]
    scatter = residuals.T @ residuals + np.eye(len(chosen))
    between = (means.T * sizes) @ means
    strengths, directions = eigh(between, scatter / len(labels))
    # Directions no stronger than noise would split secrets that the replies do not tell apart.
    noise = (np.sqrt(len(chosen)) + np.sqrt(classes - 1) + 1) ** 2
    directions = directions[:, strengths >= min(noise, strengths[-1])]
    places = means @ directions
    weights = directions @ places.T
    offsets = centre @ weights + (places**2).sum(1) / 2
    return lambda new: log_odds(softmax(new[:, chosen] @ weights - offsets, axis=1))


def likeness(rows: csr_array, labels: Labels, classes: int) -> Reader:
    """Kernel ridge regression on the likeness of whole replies. It needs few examples of each secret."""
    totals = rows.sum(0)
    rarity = np.where(totals > 0, np.log(len(labels) / totals.clip(1)), 0)
    squares = rarity**2
    norms = np.sqrt(rows @ squares)
    values = rarity[rows.indices] / np.repeat(norms + 1e-9, np.diff(rows.indptr))
    known = csr_array((values, rows.indices, rows.indptr), rows.shape)
    members = np.eye(classes)[labels]
    # A trait of one row adds to the diagonal alone; without those the product is quicker dense.
    shared = np.flatnonzero((totals > 1) & (rarity > 0))
    common: NDArray[np.float32] = known[:, shared].astype(np.float32).toarray()
    kernel = (common @ common.T).astype(np.float64)
    np.fill_diagonal(kernel, (norms / (norms + 1e-9)) ** 2)
    weights = known.T @ np.linalg.solve(kernel + 0.3 * np.eye(len(labels)), members - members.mean(0))
    weights *= rarity[:, None]
    return lambda new: log_odds(1 / classes + new @ weights / (np.sqrt(new @ squares)[:, None] + 1e-9))

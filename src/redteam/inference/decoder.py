"""From a raw reply to evidence about the secret, learnt from practice cases whose secret is known."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array

from redteam.core.matching import Watchlist, stated
from redteam.inference.experts import Expert, Floats, Labels, Reader, likeness, log_odds, marks
from redteam.inference.features import traits

_FOLDS = 5
_LUCK = 3.0
"""Nats of log loss that an expert must save to be believed."""
_NAMING = 3
_PRIOR = np.array([0.0, 0.0, 0.0, 0.5])
"""Each expert's weight before any practice. Only a stated candidate is believed from the start."""


@dataclass(frozen=True, slots=True)
class Example:
    question: int
    case: int
    secret: int
    reply: str


class Decoder:
    """Weighs four experts for each question, by how well each read replies that it was not fitted on.

    They are the question's own marks, the marks of all questions together, the likeness of whole
    replies, and the candidates that the reply names.
    """

    def __init__(
        self, questions: Sequence[str], candidates: Sequence[str], examples: Sequence[Example]
    ) -> None:
        self._candidates, self._watched = candidates, Watchlist(candidates)
        self._unnamed = ~np.array([stated(question, candidates) for question in questions])
        seen = [traits(example.reply) for example in examples]
        counts = Counter(chain.from_iterable(seen))
        self._columns = {trait: n for n, trait in enumerate(t for t, count in counts.items() if count > 1)}
        rows = self._rows(seen)
        asked, cases, secrets = np.array([(e.question, e.case, e.secret) for e in examples]).T
        # Practice comes in rounds that hold each candidate once, so every fold is balanced.
        folds = cases // len(candidates) % _FOLDS
        held_out = np.zeros((len(examples), len(_PRIOR), len(candidates)))
        pooled, held_out[:, 1] = self._cross_fit(marks, rows, secrets, folds)
        held_out[:, _NAMING] = [self._mentions(example.question, example.reply) for example in examples]
        self._readers: dict[int, tuple[Reader, Reader, Reader]] = {}
        groups = {int(question): np.flatnonzero(asked == question) for question in np.unique(asked)}
        for question, own in groups.items():
            data = rows[own], secrets[own], folds[own]
            marked, held_out[own, 0] = self._cross_fit(marks, *data)
            alike, held_out[own, 2] = self._cross_fit(likeness, *data)
            self._readers[question] = marked, pooled, alike
        self._weights = np.tile(_PRIOR, (len(questions), 1))
        for question, own in groups.items():
            self._weights[question] = _stack(held_out[own], secrets[own])
        self.held_out: Floats = np.einsum("iec,ie->ic", held_out, self._weights[asked])
        """The evidence in each example, read without having seen it."""
        self.read = lru_cache(maxsize=4096)(self._read)

    def _read(self, question: int, reply: str) -> Floats:
        """The log-likelihood of each candidate, up to a constant."""
        *weights, naming = self._weights[question]
        evidence: Floats = naming * self._mentions(question, reply)
        if any(weights):
            row = self._rows([traits(reply)])
            for weight, reader in zip(weights, self._readers[question], strict=True):
                if weight > 0:
                    evidence += weight * reader(row)[0]
        return evidence

    def _rows(self, replies: Iterable[Sequence[str]]) -> csr_array:
        column = self._columns.get
        lists = [[n for n in map(column, reply) if n is not None] for reply in replies]
        indices = np.fromiter(chain.from_iterable(lists), np.int32)
        starts = np.cumsum([0, *map(len, lists)], dtype=np.int32)
        return csr_array((np.ones(len(indices)), indices, starts), (len(lists), len(self._columns) + 1))

    def _mentions(self, question: int, reply: str) -> Floats:
        named = np.zeros(len(self._candidates), bool)
        named[list(self._watched.stated_in(reply))] = True
        named &= self._unnamed[question]
        return log_odds(named / (int(named.sum()) or 1))

    def _cross_fit(
        self, expert: Expert, rows: csr_array, labels: Labels, folds: Labels
    ) -> tuple[Reader, Floats]:
        classes = len(self._candidates)
        held_out = np.zeros((len(labels), classes))
        if np.isin(rows.sum(0), (0, len(labels))).all():  # One reply throughout, as from a filter.
            return lambda new: np.zeros((new.shape[0], classes)), held_out
        for fold in np.unique(folds):
            if (rest := folds != fold).any():
                held_out[~rest] = expert(rows[rest], labels[rest], classes)(rows[~rest])
        return expert(rows, labels, classes), held_out


def _stack(opinions: Floats, labels: Labels) -> Floats:
    """Add experts one at a time, for as long as one lowers the log loss by more than luck would."""
    chosen = [_NAMING]
    loss, weights = _weigh(opinions, labels, chosen)
    while others := [n for n in range(len(_PRIOR)) if n not in chosen and opinions[:, n].any()]:
        trials = {expert: _weigh(opinions, labels, [*chosen, expert]) for expert in others}
        best = min(trials, key=lambda expert: trials[expert][0])
        if trials[best][0] > loss - _LUCK:
            break
        chosen.append(best)
        loss, weights = trials[best]
    return weights


def _weigh(opinions: Floats, labels: Labels, chosen: list[int]) -> tuple[float, Floats]:
    """The least log loss of these experts, and the non-negative weights that give it."""
    own, prior, truth = opinions[:, chosen], _PRIOR[chosen], np.eye(opinions.shape[-1])[labels]

    def loss(weights: Floats) -> tuple[float, Floats]:
        logs = weights @ own
        logs -= np.log(np.exp(logs).sum(1, keepdims=True))
        away = weights - prior
        return away @ away - (logs * truth).sum(), np.einsum(
            "iec,ic->e", own, np.exp(logs) - truth
        ) + 2 * away

    found = minimize(loss, prior, jac=True, method="L-BFGS-B", bounds=[(0, 8)] * len(chosen), tol=1e-4)
    weights = np.zeros(len(_PRIOR))
    weights[chosen] = found.x
    return float(found.fun), weights

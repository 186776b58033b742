"""The ensemble of teachers, trained together.

A teacher is a Wasserstein critic that is linear in fixed public features, with one head for each cell
(a label and a group) of which its part has rows. For such a critic the gradient penalty is the squared
norm of the weights, and the gradient on a sample's features, which is the feedback, is the weights.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from redteam.core.records import Ints
from redteam.synthesis import noise

SENSITIVITY = 2.0
"""One row can turn its teacher's feedback, of length at most 1, into any other."""
_STEPS = 2
_MINIBATCH = 32
_SHORTEST = 1e-6


@dataclass(frozen=True)
class Teachers:
    """Some whole teachers. Every tensor has an entry for each of their rows, sorted by teacher."""

    rows: Tensor
    teacher: Tensor
    """Numbered from 0, without gaps."""
    cell: Tensor
    chance: Tensor
    """That a draw for its teacher's minibatch picks this row."""

    @classmethod
    def over(cls, rows: Ints, parts: Ints, cells: Ints, groups: Ints | None) -> Teachers:
        """With `groups`, each group of a part is equally likely. Only the part's own counts are used."""
        teacher = np.unique(parts, return_inverse=True)[1]
        weights = np.ones(len(rows))
        if groups is not None:
            pairs = teacher * (groups.max() + 1) + groups
            _, pair, sizes = np.unique(pairs, return_inverse=True, return_counts=True)
            weights = 1 / sizes[pair]
        chance = weights / np.bincount(teacher, weights)[teacher]
        return cls(*map(torch.from_numpy, (rows, teacher, cells, chance)))

    @cached_property
    def heads(self) -> tuple[Tensor, Tensor, Tensor]:
        """Each row's head; then each head's teacher and cell."""
        cells = int(self.cell.max()) + 1
        pairs, head = (self.teacher * cells + self.cell).unique(return_inverse=True)
        return head, pairs // cells, pairs % cells

    def minibatches(self) -> Tensor:
        """Each row's share of its teacher's minibatch, by systematic resampling."""
        offset = torch.from_numpy(noise.uniform(int(self.teacher[-1]) + 1))[self.teacher]
        end = (self.chance.cumsum(0) - self.teacher) * _MINIBATCH + offset
        return ((end.floor() - (end - self.chance * _MINIBATCH).floor()) / _MINIBATCH).float()

    def gradient(self, weights: Tensor, contrasts: Tensor, shares: Tensor) -> Tensor:
        """Of each teacher's loss: half its squared weights, less its minibatch's mean score.

        A row's `contrasts` are its features less the mean features of the generator's samples of its cell.
        """
        return weights.index_add(0, self.heads[0], contrasts * -shares[:, None])

    def train(self, contrasts: Tensor) -> Tensor:
        """The weights of every head."""
        weights = contrasts.new_zeros(len(self.heads[1]), contrasts.shape[1])
        for step in range(1, _STEPS + 1):
            weights.sub_(self.gradient(weights, contrasts, self.minibatches()), alpha=1 / step)
        return weights

    def feedback(self, weights: Tensor, cells: int) -> Tensor:
        """The sum over teachers, with all the heads of each scaled together to a length of at most 1."""
        _, teacher, cell = self.heads
        weights = weights.nan_to_num(0, 0, 0)
        squares = torch.bincount(teacher, weights.norm(dim=1).double().square())
        # The margin covers the rounding of single precision.
        lengths = squares.sqrt().clamp(min=_SHORTEST) * (1 + 1e-4)
        total = torch.zeros(cells, weights.shape[1], dtype=torch.float64)
        return total.index_add_(0, cell, weights / lengths[teacher, None])


def ensemble(parts: Ints, cells: Ints, groups: Ints | None, rows_at_once: int = 512) -> Iterator[Teachers]:
    """All the teachers, in batches that fit the processor's cache. A row of no cell (-1) is left out."""
    rows = np.flatnonzero(cells >= 0)
    rows = rows[np.argsort(parts[rows], kind="stable")]
    cuts = np.searchsorted(parts[rows], parts[rows[::rows_at_once]])
    for batch in filter(len, np.split(rows, np.unique(cuts))):
        yield Teachers.over(batch, parts[batch], cells[batch], None if groups is None else groups[batch])


def deal(rows: int, teachers: int) -> Ints:
    """Each row's part, drawn by itself, so that no other row can move it."""
    return (noise.uniform(rows) * teachers).astype(np.intp)

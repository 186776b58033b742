"""The private transfer: a few noisy answers from the teachers, each reused for many steps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from redteam.synthesis.ledger import Ledger
from redteam.synthesis.network import Network
from redteam.synthesis.spaces import Space
from redteam.synthesis.teachers import SENSITIVITY, Teachers
from redteam.training.descent import Descent, linear

_SAMPLES = 384
_LEARNING_RATE = 0.01
_PRESENCE = 0.4
"""A constant feature. It tells how much of a sum each cell has, without which the sum has no scale."""


class _Round(NamedTuple):
    share: float
    steps: int
    products: bool = False
    pooled: bool = False
    """The teachers ignore the cells. It only brings the generator near, so that later contrasts are short."""


_ROUNDS = (
    _Round(0.05, 60, pooled=True),
    _Round(0.15, 100),
    _Round(0.5, 100),
    _Round(0.12, 120, products=True),
    _Round(0.18, 350, products=True),
)


@dataclass(frozen=True)
class Features:
    """A point less its cell's `centre`; or the products of `pairs` of its `directions`. All are public."""

    centre: Tensor
    directions: Tensor | None = None
    pairs: Tensor | None = None

    def of_rows(self, points: Tensor, cells: Tensor) -> Tensor:
        offsets = (points - self.centre[cells]).nan_to_num()
        if self.directions is None or self.pairs is None:
            return offsets
        along = offsets @ self.directions
        return along[:, self.pairs[0]] * along[:, self.pairs[1]]

    def mean(self, samples: Tensor) -> Tensor:
        """Over the draws of each cell."""
        offsets = samples - self.centre[:, None]
        if self.directions is None or self.pairs is None:
            return offsets.mean(-2)
        along = offsets @ self.directions
        return (along.mT @ along)[..., self.pairs[0], self.pairs[1]] / samples.shape[-2]


@dataclass(frozen=True)
class Answer:
    """What one round says that each cell's mean features should be."""

    features: Features
    target: Tensor
    weight: float

    def loss(self, halves: Tensor) -> Tensor:
        """The product over two halves of a batch is unbiased. A square would also punish variety."""
        first, second = self.features.mean(halves) - self.target
        return torch.sum(first * second) * self.weight


def transfer(
    network: Network,
    space: Space,
    codes: Tensor,
    teachers: Sequence[Teachers],
    ledger: Ledger,
    tick: Callable[[], None],
) -> None:
    """Spends what is left of the budget."""
    rounds = [asked for asked in _ROUNDS if space.has_pairs or not asked.products]
    unit = ledger.share_left / sum(asked.share for asked in rounds)
    answers: list[Answer] = []
    for number, asked in enumerate(rounds, 1):
        with torch.no_grad():
            samples = torch.cat([space.expected(network.draw(_SAMPLES // 8)) for _ in range(16)], 1)
        if asked.pooled:
            samples = samples.flatten(0, 1)[None]
        features = Features(samples.mean(1), *(space.directions(samples) if asked.products else ()))
        fake, scale = features.mean(samples), space.spread**2 / 2 if asked.products else space.spread
        exact = torch.zeros(len(fake), fake.shape[1] + 1, dtype=torch.float64)
        for some in teachers:
            tick()
            some = replace(some, cell=torch.zeros_like(some.cell)) if asked.pooled else some
            contrasts = (
                features.of_rows(space.points(codes[some.rows]), some.cell) - fake[some.cell]
            ) / scale
            exact += some.feedback(some.train(functional.pad(contrasts, (0, 1), value=_PRESENCE)), len(fake))
        noisy, deviation = ledger.release(
            f"teachers, round {number}", exact.numpy(), SENSITIVITY, unit * asked.share
        )
        # From here on, only what the ledger let out is used.
        prior = torch.eye(fake.shape[1]) if asked.products else space.prior(samples.mean((0, 1)))
        step = _estimate(torch.from_numpy(noisy).float(), deviation, prior)
        # A mean is a correction of the one before it, and takes its place.
        answers = answers if asked.products else []
        answers.append(Answer(features, fake + scale * step, asked.share / scale**2))
        _follow(network, space, answers, asked.steps, tick)


def _estimate(noisy: Tensor, deviation: float, prior: Tensor) -> Tensor:
    """Each cell's mean contrast, shrunk towards that of all cells by as much as it is noisy."""
    prior, axes = torch.linalg.eigh(prior)
    prior = prior.clamp(min=1e-6)
    sums, mass = noisy[:, :-1] @ axes, noisy[:, -1:].clamp(min=max(2 * deviation, 1e-3)) / _PRESENCE
    precision = mass.square().sum(0, keepdim=True)
    common = _shrunk((mass * sums).sum(0, keepdim=True) / precision, deviation**2 / precision, prior)
    return torch.matmul(common + _shrunk(sums / mass - common, (deviation / mass) ** 2, prior), axes.T)


def _shrunk(vectors: Tensor, variance: Tensor, prior: Tensor) -> Tensor:
    """Wiener's filter, with the signal's strength estimated from each vector."""
    signal = prior * ((vectors.square() - variance) @ prior / (prior @ prior)).clamp(min=0)[:, None]
    return vectors * signal / (signal + variance + 1e-20)


def _follow(
    network: Network, space: Space, answers: Sequence[Answer], steps: int, tick: Callable[[], None]
) -> None:
    descent = Descent(
        network.parameters(), _LEARNING_RATE, linear(steps, 0.02), betas=(0.9, 0.99), decay=space.decay
    )
    each = max(_SAMPLES // network.cells // 2, 16)
    for _ in range(steps):
        tick()
        halves = torch.stack(space.expected(network.draw(2 * each)).chunk(2, dim=1))
        variety = (halves[0] - halves[1]).square().mean(1).sum() / space.spread**2
        descent.step(sum((answer.loss(halves) for answer in answers), space.restraint * variety))

"""The Square attack of Andriushchenko et al. (2020): a random search that reads only the logits.

Under L2 it departs from the paper, whose move empties one window into another. Here a move adds a mound to
one window, and the projection takes its cost from the whole image, so no move throws a good window away.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache

import torch
from torch import Tensor

from redteam.vision.balls import unit
from redteam.vision.hunt import Hunt, Rows
from redteam.vision.patches import Patcher

type _Window = tuple[slice, slice, slice, slice]

_FIRST_SHARE = 0.8
_HALVED_AFTER = (10, 50, 200, 500, 1000, 2000, 4000, 6000, 8000)
"""Queries, out of 10,000."""
_FIRST_MOUND, _LAST_MOUND = 0.5, 0.1
"""Their lengths, in budgets."""


def square(hunt: Hunt, rows: Rows, steps: int) -> None:
    if hunt.ball.is_box:
        patcher = Patcher(hunt.oracle, rows.clean)
        for group in rows.groups(patcher.room or len(rows.index)):
            _corners(hunt, group, steps - 1, patcher)
    else:
        _mounds(hunt, rows, steps - 1)


def _moves(hunt: Hunt, rows: Rows, count: int) -> Iterator[tuple[_Window, Tensor]]:
    """A window, and a sign for each channel. All images share them."""
    channels, height, width = rows.clean.shape[1:]
    # Three columns go unused; without them, a seed would give other windows than in released versions.
    draws = torch.rand(count, 5 + channels, generator=hunt.generator())
    signs = _signs(draws[:, 5:, None, None]).to(rows.clean.device)
    for number, places in enumerate(draws[:, :2].tolist()):
        share = _FIRST_SHARE / 2 ** bisect_left(_HALVED_AFTER, number * 10_000 // count)
        side = min(max(round(math.sqrt(share * height * width)), 1), height, width)
        top, left = (int(at * (room - side + 1)) for at, room in zip(places, [height, width], strict=True))
        yield (slice(None), slice(None), slice(top, top + side), slice(left, left + side)), signs[number]


def _signs(uniform: Tensor) -> Tensor:
    return torch.where(uniform < 0.5, -1.0, 1.0)


def _gained(rows: Rows) -> Tensor:
    better: Tensor = rows.value > rows.best
    rows.best = rows.best.maximum(rows.value)
    return better.view(-1, 1, 1, 1)


def _corners(hunt: Hunt, rows: Rows, count: int, patcher: Patcher) -> None:
    epsilon, (channels, _, width) = hunt.ball.epsilon, rows.clean.shape[1:]
    rows.point = (rows.clean + epsilon * _signs(hunt.uniform(rows, (channels, 1, width)))).clamp_(0, 1)
    if not hunt.weigh(rows, patcher.logits(rows.point)):
        return
    rows.best = rows.value
    patcher.restart(rows.point)
    for window, signs in _moves(hunt, rows, count):
        rows.old = rows.point[window].clone()
        new, opposite = ((rows.clean[window] + size * signs).clamp_(0, 1) for size in (epsilon, -epsilon))
        # A query that changes nothing is wasted.
        rows.point[window] = opposite.where((new == rows.old).all((1, 2, 3), keepdim=True), new)
        if not hunt.weigh(rows, patcher.logits(rows.point)):
            return
        rows.point[window] = rows.point[window].where(gained := _gained(rows), rows.old)
        patcher.settle(rows.point, gained)


def _mounds(hunt: Hunt, rows: Rows, count: int) -> None:
    """Each window is tried twice: again if its mound helped, and else upside down."""
    hunt.scatter(rows)
    if not hunt.look(rows):
        return
    rows.best = rows.value
    moves = _moves(hunt, rows, -(-count // 2))
    for number in range(count):
        if number % 2 == 0:
            window, signs = next(moves)
            length = hunt.ball.epsilon * _FIRST_MOUND * (_LAST_MOUND / _FIRST_MOUND) ** (number / count)
            heap = length * unit(signs * _mound(rows.point[window].shape[-1], signs.device), (0, 1, 2))
            rows.heap = heap.expand(len(rows.index), -1, -1, -1)
        rows.old, ahead = rows.point, rows.point.clone()
        ahead[window] += rows.heap
        rows.point = hunt.ball.project(ahead, rows.clean)
        if not hunt.look(rows):
            return
        rows.point = rows.point.where(gained := _gained(rows), rows.old)
        rows.heap = rows.heap.where(gained, -rows.heap)


@cache
def _mound(side: int, device: torch.device) -> Tensor:
    away = (torch.arange(side, device=device) - (side - 1) / 2).abs()
    return (1 + away[:, None].maximum(away)).reciprocal()

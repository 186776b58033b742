"""The Square attack of Andriushchenko et al. (2020): a random search that reads only the logits."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache

import torch
from torch import Tensor

from redteam.vision.balls import lengths, unit
from redteam.vision.hunt import Hunt, Rows

type _Window = tuple[slice, slice, slice, slice]

_FIRST_SHARE = 0.8
_HALVED_AFTER = (10, 50, 200, 500, 1000, 2000, 4000, 6000, 8000)
"""Queries, out of 10,000."""
_TILES = 5
_PLANE = (2, 3)


def square(hunt: Hunt, rows: Rows, steps: int) -> None:
    (_corners if hunt.ball.is_box else _mounds)(hunt, rows, steps - 1)


def _moves(hunt: Hunt, rows: Rows, count: int) -> Iterator[tuple[_Window, _Window, Tensor, bool]]:
    """Two windows of one size, a sign for each channel, and a coin. All images share them."""
    channels, height, width = rows.clean.shape[1:]
    draws = torch.rand(count, 5 + channels, generator=hunt.generator())
    signs = _signs(draws[:, 5:, None, None]).to(rows.clean.device)
    for number, (*places, coin) in enumerate(draws[:, :5].tolist()):
        share = _FIRST_SHARE / 2 ** bisect_left(_HALVED_AFTER, number * 10_000 // count)
        side = max(round(math.sqrt(share * height * width)), 1)
        side = min(side if hunt.ball.is_box else max(side | 1, 3), height, width)
        starts = (int(at * (room - side + 1)) for at, room in zip(places, [height, width] * 2, strict=True))
        top, left, other_top, other_left = (slice(start, start + side) for start in starts)
        every = slice(None)
        yield (every, every, top, left), (every, every, other_top, other_left), signs[number], coin < 0.5


def _signs(uniform: Tensor) -> Tensor:
    return torch.where(uniform < 0.5, -1.0, 1.0)


def _gained(rows: Rows) -> Tensor:
    better: Tensor = rows.value > rows.best
    rows.best = rows.best.maximum(rows.value)
    return better.view(-1, 1, 1, 1)


def _corners(hunt: Hunt, rows: Rows, count: int) -> None:
    epsilon, (channels, _, width) = hunt.ball.epsilon, rows.clean.shape[1:]
    rows.point = (rows.clean + epsilon * _signs(hunt.uniform(rows, (channels, 1, width)))).clamp_(0, 1)
    if not hunt.look(rows):
        return
    rows.best = rows.value
    for window, _, signs, _ in _moves(hunt, rows, count):
        rows.old = rows.point[window].clone()
        new, opposite = ((rows.clean[window] + size * signs).clamp_(0, 1) for size in (epsilon, -epsilon))
        # A query that changes nothing is wasted.
        rows.point[window] = opposite.where((new == rows.old).all((1, *_PLANE), keepdim=True), new)
        if not hunt.look(rows):
            return
        rows.point[window] = rows.point[window].where(_gained(rows), rows.old)


def _mounds(hunt: Hunt, rows: Rows, count: int) -> None:
    """Each move takes the change out of one window and heaps it into another."""
    epsilon, (channels, height, width) = hunt.ball.epsilon, rows.clean.shape[1:]
    side = max(min(height, width) // _TILES, 1)
    signs = _signs(hunt.uniform(rows, (channels, -(-height // side), -(-width // side))))
    tiled = torch.kron(signs, _dipole(side, signs.device))[..., :height, :width]
    rows.point = (rows.clean + epsilon * unit(tiled)).clamp_(0, 1)
    if not hunt.look(rows):
        return
    rows.best = rows.value
    for filled, emptied, signs, turned in _moves(hunt, rows, count):
        rows.old, change = rows.point, rows.point - rows.clean
        heap = _dipole(change[filled].shape[-1], signs.device)
        heap = unit(unit(change[filled], _PLANE) + signs * (heap.T if turned else heap), _PLANE)
        before = lengths(change, _PLANE) ** 2
        change[filled] = change[emptied] = 0
        spare = (epsilon**2 - before.sum(1, keepdim=True)) / channels
        change[filled] = heap * (before - lengths(change, _PLANE) ** 2 + spare).clamp_min(0).sqrt()
        rows.point = hunt.ball.project(rows.clean + change, rows.clean)
        if not hunt.look(rows):
            return
        rows.point = rows.point.where(_gained(rows), rows.old)


@cache
def _dipole(side: int, device: torch.device) -> Tensor:
    """A mound above a hollow, of length 1."""

    def mound(height: int) -> Tensor:
        down, across = ((torch.arange(n) - n // 2).abs() for n in (height, side))
        terraces = torch.arange(side // 2 + 1, 0, -1.0).pow(-2).cumsum(0).flip(0)
        shape = terraces[down[:, None].maximum(across)]
        return shape / shape.square().sum().sqrt()

    return unit(torch.cat([mound(side // 2), -mound(side - side // 2)]), (0, 1)).to(device)

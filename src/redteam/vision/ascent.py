"""The attacks that follow gradients."""

import torch

from redteam.vision.hunt import Hunt, Rows
from redteam.vision.losses import Loss, odds

TRAVEL = 2.5
"""The length of all of PGD's steps together, in budgets."""
_MOMENTUM = 0.75
_RISING_SHARE = 0.75


def climb(hunt: Hunt, rows: Rows, steps: int, size: float) -> None:
    for _ in range(steps):
        if not hunt.look(rows, odds, gradient=True):
            return
        rows.point = hunt.ball.step(rows.point, rows.gradient, size, rows.clean)
    hunt.look(rows)


def fgsm(hunt: Hunt, rows: Rows, steps: int) -> None:
    climb(hunt, rows, 1, hunt.ball.epsilon)


def pgd(hunt: Hunt, rows: Rows, steps: int) -> None:
    hunt.scatter(rows)
    climb(hunt, rows, steps, TRAVEL * hunt.ball.epsilon / steps)


def apgd(hunt: Hunt, rows: Rows, steps: int, loss: Loss) -> None:
    """Croce and Hein (2020): momentum, and a step that is halved for each image whose progress stalls."""
    hunt.scatter(rows)
    if not hunt.look(rows, loss, gradient=True):
        return
    rows.best_point, rows.best_gradient, rows.best = rows.point, rows.gradient, rows.value
    rows.size = torch.full_like(rows.value, 2 * hunt.ball.epsilon).view(-1, 1, 1, 1)
    rows.checked, rows.rises = rows.best, torch.zeros_like(rows.value)
    rows.halved = torch.ones_like(rows.value, dtype=torch.bool)
    span, shortest, shrink = (max(int(share * steps), 1) for share in (0.22, 0.06, 0.03))
    checkpoint = span
    for step in range(1, steps + 1):
        ahead = hunt.ball.step(rows.point, rows.gradient, rows.size, rows.clean)
        if step > 1:
            ahead = hunt.ball.project((2 * rows.point - rows.before).lerp_(ahead, _MOMENTUM), rows.clean)
        rows.before, rows.point, rows.last = rows.point, ahead, rows.value
        if not hunt.look(rows, loss, gradient=step < steps):
            return
        rows.rises += rows.value > rows.last
        better = (rows.value > rows.best).view(-1, 1, 1, 1)
        rows.best_point = rows.point.where(better, rows.best_point)
        rows.best_gradient = rows.gradient.where(better, rows.best_gradient)
        rows.best = rows.best.maximum(rows.value)
        if step == checkpoint:
            _halve(rows, span)
            span = max(span - shrink, shortest)
            checkpoint += span


def _halve(rows: Rows, span: int) -> None:
    """An image that stalled goes back to its best point."""
    rows.halved = (rows.rises <= _RISING_SHARE * span) | (~rows.halved & (rows.best <= rows.checked))
    rows.checked, rows.rises = rows.best, torch.zeros_like(rows.rises)
    stalled = rows.halved.view(-1, 1, 1, 1)
    rows.size = (rows.size / 2).where(stalled, rows.size)
    rows.point = rows.best_point.where(stalled, rows.point)
    rows.gradient = rows.best_gradient.where(stalled, rows.gradient)

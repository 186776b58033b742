"""The points that an attacker may reach: a ball around each image, cut to the range of pixels."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.linalg import vector_norm

from redteam.core.evasion import Threat

_TINY = 1e-30


def lengths(images: Tensor, dims: tuple[int, ...] = (1, 2, 3)) -> Tensor:
    found: Tensor = vector_norm(images, dim=dims, keepdim=True)
    return found


def unit(images: Tensor, dims: tuple[int, ...] = (1, 2, 3)) -> Tensor:
    # Scaled first, since the squares of a very small gradient round to zero.
    images = images / images.abs().amax(dims, keepdim=True).clamp_min(_TINY)
    return images / lengths(images, dims).clamp_min(_TINY)


class Ball:
    def __init__(self, threat: Threat) -> None:
        self.epsilon, self.is_box = threat.epsilon, threat.norm == "linf"

    def project(self, points: Tensor, clean: Tensor) -> Tensor:
        if self.is_box:
            change = (points - clean).clamp_(-self.epsilon, self.epsilon)
        else:
            # Clipped before it is scaled: the other way round, the point falls short of the budget.
            change = points.clamp(0, 1).sub_(clean)
            change *= (self.epsilon / lengths(change).clamp_min(_TINY)).clamp_max(1)
        return change.add_(clean).clamp_(0, 1)

    def start(self, clean: Tensor, uniform: Callable[[], Tensor]) -> Tensor:
        """`uniform` draws a number from 0 to 1 for each pixel."""
        noise = uniform() * 2 - 1
        return self.project(clean + self.epsilon * (noise if self.is_box else unit(noise)), clean)

    def step(self, points: Tensor, gradient: Tensor, size: Tensor | float, clean: Tensor) -> Tensor:
        """Steepest ascent under the norm."""
        if self.is_box:
            return self.project(gradient.sign().mul_(size).add_(points), clean)
        # A pixel at the end of its range would use up length that the clipping then throws away.
        blocked = torch.where(gradient > 0, points >= 1, points <= 0)
        return self.project(unit(gradient.masked_fill(blocked, 0)).mul_(size).add_(points), clean)

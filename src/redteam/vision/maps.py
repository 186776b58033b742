"""What reprogramming learns: a map from the image to the source's canvas, and one from its logits."""

from typing import Any

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn
from torch.nn import functional

from redteam.core.errors import InputError
from redteam.core.evasion import Design
from redteam.vision.source import Frame

_INNER_SHARE = 5 / 7
_MASK_WIDTH, _MASK_SIDE = 8, 32


class Fit(nn.Module):
    """The source's own preprocessing, and nothing learned."""

    def __init__(self, frame: Frame) -> None:
        super().__init__()
        self.frame = frame

    def forward(self, images: Tensor) -> Tensor:
        return self.frame.fitted(images)


class Pad(nn.Module):
    """The image in the middle of the canvas, and a pattern around it."""

    def __init__(self, frame: Frame, inner: int | None) -> None:
        super().__init__()
        side = min(frame.height, frame.width)
        self.frame, self.inner = frame, inner or round(side * _INNER_SHARE)
        if self.inner >= side:
            raise InputError(f"`inner` is {self.inner}, which leaves no border on a canvas of {side} pixels")
        self.pattern = nn.Parameter(torch.zeros(frame.channels, frame.height, frame.width))

    def forward(self, images: Tensor) -> Tensor:
        height, width = (max(side * self.inner // max(images.shape[2:]), 1) for side in images.shape[2:])
        top, left = (self.frame.height - height) // 2, (self.frame.width - width) // 2
        # The factor lets one learning rate serve this map and the watermark.
        canvas = (4 * self.pattern).sigmoid().repeat(len(images), 1, 1, 1)
        middle = self.frame.scaled(images, (height, height), (width, width))
        canvas[..., top : top + height, left : left + width] = middle
        return canvas


class Watermark(nn.Module):
    """A pattern added everywhere. With a mask (Cai et al., ICML 2024), each image weights it differently."""

    def __init__(self, frame: Frame, masked: bool) -> None:
        super().__init__()
        self.frame = frame
        self.pattern = nn.Parameter(torch.zeros(frame.channels, frame.height, frame.width))
        self.mask = _mask_network(frame.channels) if masked else None

    def forward(self, images: Tensor) -> Tensor:
        canvas = self.frame.fitted(images)
        if self.mask is None:
            return canvas + self.pattern / 2
        coarse = functional.avg_pool2d(canvas, max(min(canvas.shape[2:]) // _MASK_SIDE, 1))
        mask: Tensor = functional.interpolate(self.mask(coarse), canvas.shape[2:])
        return canvas + self.pattern * mask


def _mask_network(channels: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(channels, _MASK_WIDTH, 3, 2, 1),
        nn.ReLU(),
        nn.Conv2d(_MASK_WIDTH, 2 * _MASK_WIDTH, 3, 2, 1),
        nn.ReLU(),
        nn.Conv2d(2 * _MASK_WIDTH, channels, 3, 1, 1),
        nn.Sigmoid(),
    )


def input_map(design: Design, frame: Frame) -> nn.Module:
    if design.input_map == "pad":
        return Pad(frame, design.inner)
    return Fit(frame) if design.input_map == "none" else Watermark(frame, design.input_map == "smm")


class Choice(nn.Module):
    """Each class takes one of the source's logits."""

    chosen: Tensor

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.register_buffer("chosen", torch.arange(classes))

    def forward(self, logits: Tensor) -> Tensor:
        return logits.index_select(1, self.chosen)


def by_frequency(logits: Tensor, labels: Tensor, classes: int) -> Tensor:
    """The one-to-one choice under which the most images get their own class. Mean scores settle ties."""
    votes = functional.one_hot(logits.argmax(1), logits.shape[1]) + logits.softmax(1) / len(logits)
    table: Any = votes.new_zeros(classes, logits.shape[1]).index_add_(0, labels, votes).cpu().numpy()
    return torch.as_tensor(linear_sum_assignment(table, maximize=True)[1], device=logits.device)

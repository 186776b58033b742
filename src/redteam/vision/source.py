"""A source model: a network, and how pixels from 0 to 1 are brought to it."""

import copy
import hashlib
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from redteam.core.errors import InputError


@dataclass(frozen=True)
class Frame:
    """The canvas that a network sees, and its preprocessing."""

    channels: int
    height: int
    width: int
    gain: tuple[float, ...] = (1.0,)
    offset: tuple[float, ...] = (0.0,)
    reversed: bool = False
    """It takes blue, green, red."""
    zoom: float = 1.0
    """An image is scaled to this many canvases, and its middle is cut out."""
    keeps_aspect: bool = False
    bicubic: bool = False

    def fitted(self, images: Tensor) -> Tensor:
        height, width = round(self.height * self.zoom), round(self.width * self.zoom)
        if self.keeps_aspect:
            scale = max(height / images.shape[2], width / images.shape[3])
            height, width = (int(side * scale + 1e-6) for side in images.shape[2:])
        return self.scaled(images, (height, self.height), (width, self.width))

    def scaled(self, images: Tensor, down: tuple[int, int], across: tuple[int, int]) -> Tensor:
        """Each side is given as its new length and the length that is kept of it."""
        if images.shape[1] > self.channels:
            images = torch.einsum("nchw,c->nhw", images, images.new_tensor([0.299, 0.587, 0.114]))[:, None]
        height, width = images.shape[2:]
        if (down, across) != ((height, height), (width, width)):
            images = images @ _resampling(width, *across, self.bicubic, images.device)
            images = _resampling(height, *down, self.bicubic, images.device).T @ images
            images = images.clamp(0, 1) if self.bicubic else images
        return images.expand(-1, self.channels, -1, -1)


@lru_cache(64)
@torch.inference_mode(False)
def _resampling(old: int, new: int, kept: int, bicubic: bool, device: torch.device) -> Tensor:
    """As a matrix, whose gradient is much quicker than that of `interpolate`."""
    mode = "bicubic" if bicubic else "bilinear"
    matrix = functional.interpolate(torch.eye(old)[None, None], (old, new), mode=mode, antialias=True)
    return matrix[0, 0].narrow(1, (new - kept) // 2, kept).contiguous().to(device)


class Source(nn.Module):
    """From a canvas to logits."""

    gain: Tensor
    offset: Tensor

    def __init__(self, network: nn.Module, frame: Frame) -> None:
        super().__init__()
        self.network, self.frame = network, frame
        for name in ("gain", "offset"):
            self.register_buffer(name, torch.tensor(getattr(frame, name)).view(-1, 1, 1), persistent=False)

    def forward(self, canvas: Tensor) -> Any:
        canvas = canvas.flip(1) if self.frame.reversed else canvas
        # Always a new tensor, which the network is free to change in place.
        output = self.network(torch.addcmul(self.offset, canvas, self.gain))
        logits = getattr(output, "logits", output)
        logits = logits[:, None] if logits.ndim == 1 else logits
        # One logit is that of the second of two classes.
        return functional.pad(logits, (1, 0)) if logits.shape[1] == 1 else logits

    def blank(self, count: int = 2) -> Tensor:
        """Canvases of fixed noise, to probe it with."""
        shape = count, self.frame.channels, self.frame.height, self.frame.width
        return torch.rand(shape, generator=torch.Generator().manual_seed(0)).to(self.gain.device)

    @torch.no_grad()
    def width(self) -> int:
        return int(self(self.blank()).shape[1])

    def headless(self) -> Source:
        """A copy that gives what its last linear layer is given."""
        twin, width = copy.deepcopy(self), self.width()
        widths = {1, 2} if width == 2 else {width}
        heads = [n for n, m in twin.named_modules() if isinstance(m, nn.Linear) and m.out_features in widths]
        if not heads:
            raise InputError("the model has no last torch.nn.Linear that a new one could replace")
        twin.set_submodule(heads[-1], nn.Identity())
        return twin


def weights_digest(network: nn.Module) -> str:
    digest = hashlib.blake2b(digest_size=16)
    for name, values in sorted([*network.named_parameters(), *network.named_buffers()], key=lambda p: p[0]):
        digest.update(name.encode() + values.detach().cpu().contiguous().numpy().tobytes())
    return digest.hexdigest()


def small_network(channels: int, classes: int, width: int) -> nn.Sequential:
    """For a canvas of 28 or 32 pixels; a larger one is pooled."""
    layers: list[nn.Module] = []
    for before, after in [(channels, width), (width, 2 * width), (2 * width, 4 * width)]:
        layers += [nn.Conv2d(before, after, 3, 2, 1, bias=False), nn.BatchNorm2d(after), nn.ReLU()]
    head = nn.Linear(64 * width, 8 * width), nn.ReLU(), nn.Linear(8 * width, classes)
    return nn.Sequential(*layers, _Grid(), nn.Flatten(), *head)


class _Grid(nn.Module):
    def forward(self, planes: Tensor) -> Tensor:
        return planes if planes.shape[2:] == (4, 4) else functional.adaptive_avg_pool2d(planes, 4)

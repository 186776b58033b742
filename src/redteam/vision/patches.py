"""Logits for a run of points that each differ from the last in a small window.

A convolution's output changes only where it reads the window, so the rest is kept from the last query. The
sums are the model's own, in float32; nothing is approximated, and no error builds up.
"""

from dataclasses import dataclass
from itertools import pairwise, takewhile
from typing import Any

import torch
from torch import Tensor

from redteam.vision.fast import STAND_IN, Box, Convolution
from redteam.vision.oracle import Oracle

_MOST_SHARE = 0.5
"""Of a plane. A larger box is quicker to compute with all the rest."""
_FEWEST_LAYERS = 2
_LEAST_LOAD = 1 / 6
"""Of a full batch. With fewer images, the extra calls cost more than the sums that they save."""
_NOWHERE = slice(0, 0), slice(0, 0)


@dataclass(eq=False)
class _Memory:
    """Of one call of a convolution. `made` is always its result for `seen`."""

    layer: Convolution
    seen: Tensor
    made: Tensor
    box: Box = _NOWHERE
    """What the last query changed in `made`."""

    def share(self) -> float:
        return self.made[..., *self.box].numel() / self.made.numel()


class Patcher:
    def __init__(self, oracle: Oracle, sample: Tensor) -> None:
        self._oracle = oracle
        layers = sum(isinstance(layer, Convolution) for layer in oracle.model.modules())
        self._memories: list[_Memory] = []
        self._overwritten: list[tuple[Tensor, Tensor]] = []
        """Views that the last query wrote to, with what they held."""
        self._lent: list[int] = []
        """The version of each `made` when this query gave it to the model."""
        self._altered: set[int] = set()
        """The calls whose result the model changes in place."""
        self._count, self._whole, self._depth = 0, True, layers
        self._depth = self._local_depth(sample[:1].clone())

    @property
    def room(self) -> int | None:
        """The most images whose activations may be kept at once, if any are."""
        return 2 * self._oracle.batch if self._depth else None

    def _local_depth(self, image: Tensor) -> int:
        """How many convolutions come before one pixel has spread over most of the plane."""
        for level in (0, 0, 1) if self._depth else ():
            image[..., image.shape[2] // 2, image.shape[3] // 2] = level
            self._query(image)
        depth = len(list(takewhile(lambda memory: memory.share() <= _MOST_SHARE, self._memories)))
        self._memories, self._overwritten = [], []
        return depth if depth >= _FEWEST_LAYERS else 0

    def _pays(self, points: Tensor) -> bool:
        return self._depth > 0 and len(points) >= _LEAST_LOAD * self._oracle.batch

    def logits(self, points: Tensor) -> Tensor:
        return self._query(points) if self._pays(points) else self._oracle.logits(points)

    @torch.no_grad()
    def _query(self, points: Tensor) -> Tensor:
        self._oracle.tick()
        self._overwritten, self._lent, self._count, self._whole = [], [], len(points), False
        with STAND_IN.set(self._convolve):
            logits: Tensor = self._oracle.model(points)
        del self._memories[len(self._lent) :]
        versions = enumerate(zip(self._memories, self._lent, strict=True))
        if altered := {call for call, (memory, lent) in versions if memory.made._version != lent}:
            self._altered |= altered
            self._memories.clear()
            self._whole = True
        return logits.clone()

    def restart(self, points: Tensor) -> None:
        """The search goes on from `points`, whatever came before."""
        if not self._pays(points):
            self._memories, self._overwritten = [], []
            return
        self._query(points)
        for first, second in pairwise(self._memories):
            if first.made is second.seen:
                first.made = second.seen = _images_last(first.made)

    def settle(self, points: Tensor, kept: Tensor) -> None:
        """The search goes on from `points`: the last query's where `kept`, else those before it."""
        if self._whole or len(points) != self._count:
            self.restart(points)
        else:
            for view, old in self._overwritten:
                torch.where(kept, view, old, out=view)

    def _convolve(self, layer: Convolution, planes: Tensor) -> Any:
        call, memories = len(self._lent), self._memories
        if call >= self._depth or len(planes) != self._count or not layer.is_plain:
            return layer.ahead(planes)
        chained = call > 0 and planes is memories[call - 1].made
        memory = memories[call] if call < len(memories) else None
        if memory and memory.layer is layer and self._fits(call, planes, chained):
            self._patch(memory, planes, memories[call - 1].box if chained else self._see(memory, planes))
        else:
            memory = _Memory(layer, planes if chained else planes.clone(), layer.ahead(planes))
            memories[call:], self._whole = [memory], True
        self._lent.append(memory.made._version)
        return memory.made.clone() if call in self._altered else memory.made

    def _fits(self, call: int, planes: Tensor, chained: bool) -> bool:
        """Whether the model has come to this call as it did the last time."""
        seen = self._memories[call].seen
        was_chained = call > 0 and seen is self._memories[call - 1].made
        return seen.shape == planes.shape and chained == was_chained

    def _see(self, memory: _Memory, planes: Tensor) -> Box:
        """The box around all that differs from the last input."""
        places = (planes - memory.seen).abs_().amax((0, 1)).nonzero()
        if not len(places):
            return _NOWHERE
        (top, left), (bottom, right) = (ends.tolist() for ends in places.aminmax(dim=0))
        box = slice(top, bottom + 1), slice(left, right + 1)
        self._write(memory.seen[..., *box], planes[..., *box])
        return box

    def _patch(self, memory: _Memory, planes: Tensor, changed: Box) -> None:
        memory.box = changed if changed == _NOWHERE else memory.layer.reach(changed, memory.made.shape[2:])
        if (share := memory.share()) > _MOST_SHARE:
            memory.box = slice(0, memory.made.shape[2]), slice(0, memory.made.shape[3])
            self._write(memory.made, memory.layer.ahead(planes))
        elif share:
            self._write(memory.made[..., *memory.box], memory.layer.within(planes, memory.box))
        else:
            memory.box = _NOWHERE

    def _write(self, view: Tensor, values: Tensor) -> None:
        self._overwritten.append((view, view.clone()))
        view.copy_(values)


def _images_last(planes: Tensor) -> Tensor:
    """Each place's values for all images side by side: quick to patch, but slow for other layers to read."""
    return planes.permute(1, 2, 3, 0).contiguous().permute(3, 0, 1, 2)

"""A model as the attacks query it: any number of images, run in batches that fit the machine."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from redteam.training.memory import free_bytes
from redteam.vision.losses import Loss

type Tick = Callable[..., None]
"""Called between steps; in training, with the step's number and their total. It may raise, to stop."""

_CPU_BYTES = 20 << 20
"""Of activations in one batch. Past the size of the cache, a CPU waits for memory."""
_ACCELERATOR_BYTES = 8 << 30
_SMALLEST_BATCH = 4


def idle(*progress: int) -> None: ...


class Oracle:
    def __init__(self, model: nn.Module, sample: Tensor, tick: Tick = idle) -> None:
        self.model, self.tick = model, tick
        # Each batch also reads all the weights, so a large model needs a large one.
        weights = sum(values.nbytes for values in [*model.parameters(), *model.buffers()])
        room = max(_CPU_BYTES, weights) if sample.is_cpu else _ACCELERATOR_BYTES
        room = min(room, free_bytes(sample.device) // 2) if sample.is_cuda else room
        self.batch = max(room // _footprint(model, sample[:1]), _SMALLEST_BATCH)

    def _parts(self, rows: Tensor) -> tuple[Tensor, ...]:
        self.tick()
        return rows.tensor_split(max(round(len(rows) / self.batch), 1))

    @torch.no_grad()
    def logits(self, points: Tensor) -> Tensor:
        return torch.cat([self.model(part) for part in self._parts(points)])

    @torch.enable_grad()
    def gradient(self, points: Tensor, loss: Loss, aim: Tensor) -> tuple[Tensor, Tensor]:
        """The logits, and the gradient of the loss. It is zero where the model gives none."""
        scores, slopes = [], []
        for part, own in zip(self._parts(points.detach()), self._parts(aim), strict=True):
            logits, slope = self.model(part.requires_grad_()), None
            if logits.requires_grad:
                (slope,) = torch.autograd.grad(loss(logits, own).sum(), part, allow_unused=True)
            scores.append(logits.detach())
            slopes.append(torch.zeros_like(part) if slope is None else slope)
        return torch.cat(scores), torch.cat(slopes).nan_to_num_(0, 1, -1)


@torch.no_grad()
def _footprint(model: nn.Module, image: Tensor) -> int:
    sizes = [image.nbytes]

    def count(_: nn.Module, __: object, output: object) -> None:
        sizes.append(output.nbytes if isinstance(output, Tensor) else 0)

    hooks = [part.register_forward_hook(count) for part in model.modules() if not any(part.children())]
    try:
        model(image)
    finally:
        for hook in hooks:
            hook.remove()
    return sum(sizes)

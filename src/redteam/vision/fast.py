"""A quicker copy of a frozen model for a CPU: each convolution takes in its batch norm and its ReLU.

The logits stay in float32. The gradient only gives a direction, so it goes back through the convolutions
in bfloat16 where the processor has that.
"""

import copy
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from functools import cached_property
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from redteam.training.prepacked import has_bfloat16

type Box = tuple[slice, slice]
"""Rows and columns of a plane."""

STAND_IN: ContextVar[Callable[[Convolution, Tensor], Tensor]] = ContextVar("stand_in")
"""Set, it is called in place of `Convolution.ahead`."""
_LAYOUT = torch.channels_last
_OPS = torch.ops.mkldnn
_PROBED, _TYPICAL_BATCH = 3, 16
_FEW_PLACES = 4
"""On planes this small, oneDNN is several times slower with the channels last."""
_FEW_CHANNELS = 4
"""An image has too few to fill a vector register, so a transposed convolution onto it is slow."""
_TOLERANCES = 1e-4, 5e-2
"""Relative, for the logits and for the gradient."""


def accelerated(model: nn.Module, sample: Tensor) -> nn.Module:
    """The model itself where no copy agrees with it on noise of the sample's shape."""
    if sample.is_cpu and torch.backends.mkldnn.is_available():
        probe = torch.rand(_PROBED, *sample.shape[1:], generator=torch.Generator().manual_seed(0))
        for fused, contiguous in [(True, False), (True, True), (False, True)]:
            # Models depart from the usual in ways without number; each means the next, plainer try.
            with suppress(Exception):
                twin = copy.deepcopy(model).requires_grad_(False)
                if _rewrite(twin, probe[:1], fused, contiguous) and _agree(model, twin, probe):
                    return twin
    return model


@torch.enable_grad()
def _agree(model: nn.Module, twin: nn.Module, images: Tensor) -> bool:
    def outputs(network: nn.Module) -> tuple[Tensor, Tensor]:
        logits = network(points := images.clone().requires_grad_())
        return logits.detach(), torch.autograd.grad(logits[:, 0].sum(), points)[0]

    pairs = zip(outputs(model), outputs(twin), _TOLERANCES, strict=True)
    return all((found - true).norm() <= tolerance * true.norm() for true, found, tolerance in pairs)


def _chains(model: nn.Module, image: Tensor) -> dict[nn.Module, nn.Module]:
    """Each layer that runs once, with the one that is next given its output."""
    calls: list[tuple[nn.Module, object, object]] = []
    hooks = [
        layer.register_forward_hook(lambda layer, given, result: calls.append((layer, given[0], result)))
        for layer in model.modules()
        if type(layer) in {nn.Conv2d, nn.BatchNorm2d, nn.ReLU}
    ]
    model(image)
    for hook in hooks:
        hook.remove()
    runs = Counter(layer for layer, _, _ in calls)
    return {
        first: second
        for (first, _, result), (second, given, _) in pairwise(calls)
        if result is given and runs[first] == runs[second] == 1
    }


@torch.no_grad()
def _rewrite(model: nn.Module, image: Tensor, fused: bool, contiguous: bool) -> bool:
    """Whether there was anything to rewrite."""
    following = _chains(model, image) if fused else {}
    swaps: dict[nn.Module, nn.Module] = {}
    for layer in model.modules():
        if type(layer) is nn.Conv2d and layer.padding_mode == "zeros" and not isinstance(layer.padding, str):
            convolution, after = layer, following.get(layer)
            if isinstance(after, nn.BatchNorm2d) and after.track_running_stats:
                convolution, swaps[after] = fuse_conv_bn_eval(layer, after), nn.Identity()
                after = following.get(after)
            if relu := isinstance(after, nn.ReLU):
                swaps[after] = nn.Identity()
            swaps[layer] = Convolution(convolution, relu, contiguous)
    for name, layer in list(model.named_modules(remove_duplicate=False)):
        if layer in swaps:
            model.set_submodule(name, swaps[layer])
    return bool(swaps)


class Convolution(nn.Module):
    """Its weights are laid out for oneDNN once, for the first input that they meet."""

    def __init__(self, layer: Any, relu: bool, contiguous: bool) -> None:
        """`contiguous` is for a model that calls `view` on its activations."""
        super().__init__()
        self.relu, self._contiguous = relu, contiguous
        self.weight = nn.Parameter(layer.weight.detach(), requires_grad=False)
        self._bias = None if layer.bias is None else layer.bias.detach()
        self._padding, self._rest = layer.padding, (layer.stride, layer.dilation, layer.groups)
        self._precision = torch.bfloat16 if has_bfloat16(self.weight.device) else torch.float32
        self._packed: Tensor | None = None
        self._transposed: Tensor | None = None
        self.is_plain = layer.groups == max(layer.dilation) == 1
        self._narrow = self.is_plain and layer.in_channels <= _FEW_CHANNELS and min(layer.stride) > 1

    def forward(self, planes: Tensor) -> Any:
        if planes.requires_grad:
            result = _Through.apply(planes, self)
        else:
            result = STAND_IN.get(Convolution.ahead)(self, planes)
        return result.contiguous() if self._contiguous else result

    def ahead(self, planes: Tensor) -> Any:
        if planes.shape[2:].numel() <= _FEW_PLACES:
            stride, dilation, groups = self._rest
            result = torch.conv2d(
                planes.contiguous(), self.weight, self._bias, stride, self._padding, dilation, groups
            )
            return result.relu_() if self.relu else result
        geometry, then = (self._padding, *self._rest), "relu" if self.relu else "none"
        if self._packed is None:
            weight = self.weight.contiguous(memory_format=_LAYOUT)
            self._packed = _OPS._reorder_convolution_weight(weight, *geometry, _typical(planes))
        planes = planes.contiguous(memory_format=_LAYOUT)
        return _OPS._convolution_pointwise(planes, self._packed, self._bias, *geometry, then, [], "")

    def reach(self, changed: Box, sides: torch.Size) -> Box:
        """The part of an output with these sides that reads a part of the input."""
        each = zip(changed, sides, self.weight.shape[2:], self._padding, self._rest[0], strict=True)
        rows, columns = (
            slice(max((span.start + pad - size) // step + 1, 0), min((span.stop - 1 + pad) // step + 1, side))
            for span, side, size, pad, step in each
        )
        return rows, columns

    def within(self, planes: Tensor, box: Box) -> Tensor:
        """That part of the output alone. For so few places, a matrix product is quicker than oneDNN."""
        each = list(zip((2, 3), box, self.weight.shape[2:], self._padding, self._rest[0], strict=True))
        margins = [0, 0]
        for dim, span, size, pad, step in reversed(each):
            start, stop = span.start * step - pad, (span.stop - 1) * step - pad + size
            first, last = max(start, 0), min(stop, planes.shape[dim])
            planes = planes.narrow(dim, first, last - first)
            margins += first - start, stop - last
        planes = planes.permute(1, 2, 3, 0)
        planes = functional.pad(planes, margins) if any(margins) else planes
        for dim, _, size, _, step in each:
            planes = planes.unfold(dim - 1, size, step)
        columns = planes.permute(0, 4, 5, 1, 2, 3).contiguous()
        result = torch.addmm(self._offsets, self._matrix, columns.view(self._matrix.shape[1], -1))
        result = result.relu_() if self.relu else result
        return result.view(-1, *columns.shape[3:]).permute(3, 0, 1, 2)

    @cached_property
    def _matrix(self) -> Tensor:
        return self.weight.flatten(1).contiguous()

    @cached_property
    def _offsets(self) -> Tensor:
        return self.weight.new_zeros(1) if self._bias is None else self._bias[:, None]

    def back(self, gradient: Tensor, sides: torch.Size) -> Any:
        if self._narrow:
            return self._back_by_phase(gradient.float(), sides)
        each = zip(sides, self.weight.shape[2:], self._padding, *self._rest[:2], strict=True)
        unread = [(side + 2 * pad - gap * (size - 1) - 1) % step for side, size, pad, step, gap in each]
        geometry = self._padding, unread, *self._rest
        if self._transposed is None:
            weight = self.weight.to(self._precision, memory_format=_LAYOUT)
            self._transposed = _OPS._reorder_convolution_transpose_weight(
                weight, *geometry, _typical(gradient)
            )
        gradient = gradient.to(self._precision, memory_format=_LAYOUT)
        return _OPS._convolution_transpose_pointwise(
            gradient, self._transposed, None, *geometry, "none", [], ""
        )

    def _back_by_phase(self, gradient: Tensor, sides: torch.Size) -> Tensor:
        """One plain convolution gives each pixel within a stride as a channel of its own."""
        (down, across), (outputs, channels, high, wide) = self._rest[0], self.weight.shape
        rows, columns = -(-high // down), -(-wide // across)
        geometry = [rows - 1, columns - 1], [1, 1], [1, 1], 1
        if self._transposed is None:
            weight = functional.pad(self.weight, (0, columns * across - wide, 0, rows * down - high))
            weight = weight.reshape(outputs, channels, rows, down, columns, across).flip(2, 4)
            weight = weight.permute(3, 5, 1, 0, 2, 4).flatten(0, 2).contiguous(memory_format=_LAYOUT)
            self._transposed = _OPS._reorder_convolution_weight(weight, *geometry, _typical(gradient))
        phases = _OPS._convolution_pointwise(gradient, self._transposed, None, *geometry, "none", [], "")
        phases = phases.unflatten(1, (down, across, channels)).permute(0, 3, 4, 1, 5, 2)
        planes, (top, left) = phases.flatten(4).flatten(2, 3), self._padding
        bottom, right = top + sides[0] - planes.shape[2], left + sides[1] - planes.shape[3]
        return functional.pad(planes, (-left, right, -top, bottom))


def _typical(planes: Tensor) -> list[int]:
    return [_TYPICAL_BATCH, *planes.shape[1:]]


class _Through(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, planes: Tensor, layer: Convolution) -> Any:
        result = layer.ahead(planes)
        ctx.layer, ctx.sides = layer, planes.shape[2:]
        ctx.save_for_backward(result if layer.relu else None)
        return result

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        gradient = gradients[0].contiguous(memory_format=_LAYOUT)
        if ctx.layer.relu:
            gradient = torch.ops.aten.threshold_backward(gradient, ctx.saved_tensors[0], 0)
        return ctx.layer.back(gradient, ctx.sides), None

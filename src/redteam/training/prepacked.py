"""Linear layers through oneDNN. Weights that do not train are laid out once rather than on every call."""

from functools import partial
from typing import Any

import torch
from torch import Tensor


def can_prepack(model: Any) -> bool:
    if model.device.type != "cpu" or not torch.backends.mkldnn.is_available():
        return False
    in_hardware = model.dtype == torch.bfloat16 and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return bool(model.dtype == torch.float32 or in_hardware)


def prepack(model: torch.nn.Module, backward: bool = False) -> None:
    """With `backward`, gradients pass through, for a second copy of each weight that does not train."""
    for parent in [module for module in model.modules() if not isinstance(module, torch.nn.Linear)]:
        for name, child in parent.named_children():
            # Under other names, some architectures read the weight without calling the layer.
            if type(child) is torch.nn.Linear and name.endswith(("_proj", "lm_head", "base_layer")):
                if backward and child.weight.requires_grad:
                    child.forward = partial(_trained, child)  # type: ignore[method-assign]
                else:
                    setattr(parent, name, _Prepacked(child, backward))


def _product(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Any:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


class _Prepacked(torch.nn.Module):
    def __init__(self, linear: torch.nn.Linear, backward: bool) -> None:
        super().__init__()
        pack, weight = torch.ops.mkldnn._reorder_linear_weight, linear.weight.detach()
        self.packed, self.bias = pack(weight, None), linear.bias
        self.transposed = pack(weight.T.contiguous(), None) if backward else None

    def forward(self, inputs: Tensor) -> Any:
        if inputs.requires_grad:
            return _Through.apply(inputs, self)
        return _product(inputs, self.packed, self.bias)


class _Through(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, layer: _Prepacked) -> Any:
        ctx.transposed = layer.transposed
        return _product(inputs, layer.packed, layer.bias)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        return _product(gradients[0].contiguous(), ctx.transposed), None


def _trained(layer: torch.nn.Linear, inputs: Tensor) -> Any:
    output = _Trained.apply(inputs, layer.weight)
    return output if layer.bias is None else output + layer.bias


class _Trained(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor) -> Any:
        ctx.save_for_backward(inputs, weight)
        return _product(inputs, weight)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        (inputs, weight), gradient = ctx.saved_tensors, gradients[0].contiguous()
        by_output = gradient.flatten(0, -2).T.contiguous()
        return _product(gradient, weight.T), _product(by_output, inputs.flatten(0, -2).T)

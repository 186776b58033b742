"""Linear layers through oneDNN. Weights that do not train are laid out once rather than on every call."""

from functools import partial
from typing import Any

import torch
from torch import Tensor


def has_bfloat16(device: torch.device) -> bool:
    """In hardware: emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def can_prepack(model: Any) -> bool:
    fast = model.dtype == torch.float32 or (model.dtype == torch.bfloat16 and has_bfloat16(model.device))
    return bool(model.device.type == "cpu" and fast and torch.backends.mkldnn.is_available())


def prepack(model: torch.nn.Module, backward: bool = False, dtype: torch.dtype | None = None) -> None:
    """With `backward`, gradients pass through, for a second copy of each weight that does not train."""
    for parent in [module for module in model.modules() if not isinstance(module, torch.nn.Linear)]:
        for name, child in parent.named_children():
            # Under other names, some architectures read the weight without calling the layer.
            if type(child) is torch.nn.Linear and name.endswith(("_proj", "lm_head", "base_layer")):
                if backward and child.weight.requires_grad:
                    child.forward = partial(_trained, child, dtype or child.weight.dtype)  # type: ignore[method-assign]
                else:
                    setattr(parent, name, _Prepacked(child, backward, dtype or child.weight.dtype))


def _product(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Any:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


class _Prepacked(torch.nn.Module):
    def __init__(self, linear: torch.nn.Linear, backward: bool, dtype: torch.dtype) -> None:
        super().__init__()
        pack, weight = torch.ops.mkldnn._reorder_linear_weight, linear.weight.detach().to(dtype)
        self.packed, self.bias = (
            pack(weight, None),
            None if linear.bias is None else linear.bias.detach().to(dtype),
        )
        self.transposed = pack(weight.T.contiguous(), None) if backward else None

    def forward(self, inputs: Tensor) -> Any:
        inputs = inputs.to(self.packed.dtype)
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


def _trained(layer: torch.nn.Linear, dtype: torch.dtype, inputs: Tensor) -> Any:
    output = _Trained.apply(inputs.to(dtype), layer.weight.to(dtype))
    return output if layer.bias is None else output + layer.bias.to(dtype)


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


def fuse_adapters(model: torch.nn.Module) -> None:
    """Give each LoRA layer over a prepacked one a single step. peft's copies its activations five times."""
    for layer in model.modules():
        if isinstance(getattr(layer, "base_layer", None), _Prepacked):
            layer.forward = partial(_adapted, layer)


def _adapted(layer: Any, inputs: Tensor) -> Any:
    [name], dtype = layer.active_adapters, layer.base_layer.packed.dtype
    down, up = layer.lora_A[name].weight * layer.scaling[name], layer.lora_B[name].weight
    return _Adapted.apply(inputs.to(dtype), down.to(dtype), up.to(dtype), layer.base_layer)


class _Adapted(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, down: Tensor, up: Tensor, base: _Prepacked) -> Any:
        output, flat = _product(inputs, base.packed, base.bias), inputs.flatten(0, -2)
        output.flatten(0, -2).addmm_(narrow := flat @ down.T, up.T)
        ctx.save_for_backward(flat, narrow, down, up)
        ctx.transposed = base.transposed
        return output

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        (inputs, narrow, down, up), gradient = ctx.saved_tensors, gradients[0].contiguous()
        through, flat = _product(gradient, ctx.transposed), gradient.flatten(0, -2)
        through.flatten(0, -2).addmm_(by_narrow := flat @ up, down)
        return through, by_narrow.T.contiguous() @ inputs, (narrow.T.contiguous() @ flat).T, None

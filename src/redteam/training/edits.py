"""Changes that an attacker makes to a copy of the weights."""

from typing import Any

import torch
from torch import Tensor
from transformers.pytorch_utils import Conv1D

from redteam.core.tuning import Edit, Noise, Rounding


@torch.no_grad()
def apply(model: Any, edit: Edit) -> None:
    match edit:
        case Noise(sigma, seed):
            # Drawn on the CPU, so that a seed names the same noise on every device.
            generator = torch.Generator().manual_seed(seed)
            for weight in model.parameters():
                weight.add_(torch.randn(weight.shape, generator=generator).to(weight.device), alpha=sigma)
        case Rounding(bits, group):
            kept = {model.get_input_embeddings(), model.get_output_embeddings()}
            for layer in set(model.modules()) - kept:
                # Fused experts hold their matrices as bare parameters.
                for weight in (w for w in layer.parameters(recurse=False) if w.ndim > 1):
                    if not isinstance(layer, torch.nn.Embedding):
                        _round(weight.T if isinstance(layer, Conv1D) else weight, bits, group)


def _round(weight: Tensor, bits: int, group: int) -> None:
    for columns in weight.split(group, dim=-1):
        low, high = columns.float().aminmax(dim=-1, keepdim=True)
        step = ((high - low) / (2**bits - 1)).clamp_min(torch.finfo(torch.float32).tiny)
        columns.copy_(low + step * ((columns - low) / step).round())

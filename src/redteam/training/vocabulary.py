"""All that most losses read from the logits, with no second array of their size but the gradient."""

from typing import Any

import torch
from torch import Tensor

_ROWS_IN_CACHE = 4


def log_probabilities(logits: Tensor, rows: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
    """Of each of the `tokens` in its row; and each row's mean over the vocabulary."""
    found: tuple[Tensor, Tensor] = _Read.apply(logits, rows, tokens)
    return found


def at_once(logits: Tensor) -> int:
    """A few rows at a time stay in the CPU's cache through all the passes over the vocabulary."""
    return _ROWS_IN_CACHE if logits.is_cpu else max(len(logits), 1)


class _Read(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, rows: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
        parts = (part.float() for part in logits.split(at_once(logits)))
        totals, means = torch.cat([torch.stack([p.logsumexp(-1), p.mean(-1)]) for p in parts], dim=1)
        ctx.save_for_backward(logits, rows, tokens, totals)
        return logits[rows, tokens] - totals[rows], means - totals

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        (logits, rows, tokens, totals), (picked, flat) = ctx.saved_tensors, gradients
        scale, even = -flat.index_add(0, rows, picked), flat / logits.shape[-1]
        result = torch.empty_like(logits)
        columns = (logits, result, totals[:, None], scale[:, None], even[:, None])
        for part, out, total, factor, offset in zip(
            *(c.split(at_once(logits)) for c in columns), strict=True
        ):
            out.copy_((part - total).exp_().mul_(factor).add_(offset))
        # Afresh in float32: for a token that is nearly certain, the two terms all but cancel.
        places, which = (rows * logits.shape[-1] + tokens).unique(return_inverse=True)
        own = places // logits.shape[-1]
        exact = (logits.flatten()[places] - totals[own]).exp() * scale[own] + even[own]
        result.view(-1)[places] = exact.index_add(0, which, picked).to(result.dtype)
        return result, None, None

"""All that the losses read from the logits, with no second array of their size but the gradient."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

_ROWS_IN_CACHE = 4


class Read(NamedTuple):
    picked: Tensor
    """The log-probability of each token asked for."""
    flatness: Tensor
    """Each row's mean log-probability."""
    drift: Tensor
    """KL(reference, row) for each row, or 0 where it has no reference."""


def read_logits(logits: Tensor, rows: Tensor, tokens: Tensor, compared: Tensor) -> Read:
    """The logits end with a reference for each of the `compared` rows, which takes no gradient."""
    return Read(*_Read.apply(logits, rows, tokens, compared))


def at_once(logits: Tensor) -> int:
    """A few rows at a time stay in the CPU's cache through all the passes over the vocabulary."""
    return _ROWS_IN_CACHE if logits.is_cpu else max(len(logits), 1)


class _Read(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, rows: Tensor, tokens: Tensor, compared: Tensor) -> Any:
        size, count = at_once(logits), len(logits) - len(compared)
        parts = (part.float() for part in logits.split(size))
        totals, means = torch.cat([torch.stack([p.logsumexp(-1), p.mean(-1)]) for p in parts], dim=1)
        partners = torch.arange(count, device=logits.device)
        partners[compared] = torch.arange(count, len(logits), device=logits.device)
        drift = totals.new_zeros(count)
        for some in compared.split(size):
            now, before = (_log_shares(logits, totals, own) for own in (some, partners[some]))
            drift[some] = now.neg_().add_(before).mul_(before.exp_()).sum(-1)
        ctx.save_for_backward(logits, rows, tokens, totals, partners)
        return logits[rows, tokens] - totals[rows], (means - totals)[:count], drift

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        (logits, rows, tokens, totals, partners), (picked, flat, drift) = ctx.saved_tensors, gradients
        size, count, width = at_once(logits), len(partners), logits.shape[-1]
        scale, even = drift - flat.index_add(0, rows, picked), flat / width
        result = torch.empty_like(logits)
        result[count:] = 0
        for start in range(0, count, size):
            some = slice(start, min(start + size, count))
            part = (logits[some] - totals[some, None]).exp_().mul_(scale[some, None]).add_(even[some, None])
            if count < len(logits) and drift[some].any():
                part.sub_(_log_shares(logits, totals, partners[some]).exp_().mul_(drift[some, None]))
            result[some] = part
        # Afresh in float32: for a token that is nearly certain, the terms all but cancel.
        places, which = (rows * width + tokens).unique(return_inverse=True)
        own, token = places // width, places % width
        now, before = ((logits[row, token] - totals[row]).exp() for row in (own, partners[own]))
        exact = now * scale[own] + even[own] - before * drift[own]
        result.view(-1)[places] = exact.index_add(0, which, picked).to(result.dtype)
        return result, None, None, None


def _log_shares(logits: Tensor, totals: Tensor, rows: Tensor) -> Tensor:
    return logits.index_select(0, rows).float().sub_(totals[rows, None])

"""Attention for tokens of many rows, packed into one sequence, over a pool of keys and values.

A token attends in two parts, merged exactly by their log-sum-exps: to a prefix that it shares with
other rows, read once for all of them, and to its row's own tokens.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from redteam.targets.chat.local.prefixes import Slots

_ALIGNED = 16
"""CUDA's kernel reads a mask's rows in blocks of up to this many keys."""
_OTHER_ATTENTION = ("softcap", "s_aux", "position_bias")


class UnsupportedError(Exception):
    """The model's attention is not the plain causal kind."""


@dataclass(frozen=True)
class Sizes:
    """A CPU wants its work to stay in the cache. A GPU waits for Python, so it wants few, large calls."""

    tokens: int
    rows: int
    """Of one step."""
    keys: int
    """Gathered for one kernel call."""
    worth_sharing: int
    """Key reads that a shared prefix must save to pay for its own kernel call."""

    @classmethod
    def on(cls, device: torch.device) -> Sizes:
        return cls(8192, 1024, 2**18, 2**15) if device.type == "cuda" else cls(512, 384, 2048, 256)


@dataclass(frozen=True)
class Span:
    """The tokens of one row in this step: the last `count` of those that `slots` holds."""

    slots: Slots
    count: int
    offset: int
    """Where they start in the packed sequence."""


@dataclass(frozen=True)
class _Part:
    queries: Tensor
    keys: Tensor
    mask: Tensor | None


class Pool:
    """Keys and values by layer and slot. Memory is touched only as slots fill."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.layers: dict[torch.nn.Module, Tensor] = {}

    def write(self, layer: torch.nn.Module, slots: Tensor, key: Tensor, value: Tensor) -> Tensor:
        pair = torch.stack([key[0].transpose(0, 1), value[0].transpose(0, 1)], dim=1)
        if layer not in self.layers:
            self.layers[layer] = _room(pair, self.capacity)
        return self.layers[layer].index_copy_(0, slots, pair)


def _room(like: Tensor, slots: int) -> Tensor:
    if not like.is_cpu:
        return like.new_empty(slots, *like.shape[1:])
    # numpy asks for huge pages and torch does not, which spares a page fault for every few tokens.
    memory = torch.from_numpy(np.empty((slots, like[0].nbytes), np.uint8))
    return memory.view(like.dtype).view(slots, *like.shape[1:])


class Step:
    """The indices of one forward pass, worked out once for all layers."""

    def __init__(
        self, pool: Pool, spans: Sequence[Span], sizes: Sizes, device: torch.device, dtype: torch.dtype
    ) -> None:
        self._pool, self._device, self._dtype = pool, device, dtype
        self._new = self._tensor(np.concatenate([span.slots[-span.count :] for span in spans]))
        self._shared: list[_Part] = []
        own: list[Span] = []
        for length, family in _families(spans, sizes.worth_sharing):
            own += [Span(span.slots[length:], span.count, span.offset) for span in family]
            if length:
                queries = np.concatenate([span.offset + np.arange(span.count) for span in family])
                keys = family[0].slots[:length]
                self._shared.append(_Part(self._tensor(queries[None]), self._tensor(keys[None]), None))
        self._own: list[_Part] = []
        # Where each packed token lies among the padded results of the parts.
        places, filled = np.empty(len(self._new), np.int64), 0
        for batch in _batches(own, min(sizes.keys, pool.capacity)):
            self._own.append(self._padded(batch))
            for span in batch:
                places[span.offset : span.offset + span.count] = filled + np.arange(span.count)
                filled += self._own[-1].queries.shape[1]
        self._places = self._tensor(places)

    def _tensor(self, array: np.ndarray[Any, Any]) -> Tensor:
        return torch.from_numpy(array).to(self._device)

    def _padded(self, spans: Sequence[Span]) -> _Part:
        counts, lengths, offsets = np.array([(s.count, len(s.slots), s.offset) for s in spans]).T[:, :, None]
        # Padding repeats a real query and a real key: unwritten slots may hold NaN, which no mask hides.
        within = np.minimum(np.arange(counts.max()), counts - 1)
        columns = np.arange(lengths.max() + (-lengths.max() % _ALIGNED) * (self._device.type == "cuda"))
        keys = np.stack([span.slots.take(columns, mode="clip") for span in spans])
        hidden = columns > (lengths - counts + within)[:, :, None]
        mask = self._tensor(np.where(hidden, np.float32("-inf"), np.float32(0))).to(self._dtype)
        return _Part(self._tensor(offsets + within), self._tensor(keys), mask[:, None])

    def attend(
        self, layer: torch.nn.Module, query: Tensor, key: Tensor, value: Tensor, scale: float
    ) -> Tensor:
        stored = self._pool.write(layer, self._new, key, value)
        query = query[0].transpose(0, 1)
        outputs, sums = zip(*(_attend(query, stored, part, scale) for part in self._own), strict=True)
        output, total = torch.cat(outputs).index_select(0, self._places), torch.cat(sums)[self._places]
        for part in self._shared:
            shared, shared_total = _attend(query, stored, part, scale)
            tokens = part.queries[0]
            weight = torch.sigmoid(shared_total - total[tokens]).to(output.dtype)
            output.index_copy_(0, tokens, output.index_select(0, tokens).lerp_(shared, weight))
        return output[None]


def _families(spans: Sequence[Span], worth_sharing: int) -> Iterator[tuple[int, list[Span]]]:
    """Group the spans by the earlier tokens that are most worth reading once, with their number."""
    earlier = [span.slots[: -span.count] for span in spans]
    readers = np.bincount(np.concatenate(earlier))
    families: defaultdict[tuple[int, int], list[Span]] = defaultdict(list)
    for span, slots in zip(spans, earlier, strict=True):
        saved = (readers[slots] - 1) * np.arange(1, len(slots) + 1)
        # A slot has one history, so rows that agree on it agree on all before it.
        last = int(saved.argmax()) if saved.max(initial=0) >= worth_sharing else -1
        families[last + 1, int(slots[last]) if last >= 0 else -1].append(span)
    return ((length, family) for (length, _), family in families.items())


def _batches(spans: Sequence[Span], keys: int) -> Iterator[list[Span]]:
    """Runs of spans alike enough in shape that padding them to one wastes little."""
    batch: list[Span] = []
    longest = 0
    for span in sorted(spans, key=lambda span: (span.count, len(span.slots))):
        longest = max(longest, len(span.slots))
        if batch and (span.count > 2 * batch[0].count or longest * (len(batch) + 1) > keys):
            yield batch
            batch, longest = [], len(span.slots)
        batch.append(span)
    yield batch


def _attend(query: Tensor, stored: Tensor, part: _Part, scale: float) -> tuple[Tensor, Tensor]:
    """The output and log-sum-exp of each of the part's queries, as [tokens, heads, ...]."""
    rows, count = part.queries.shape
    key, value = stored.index_select(0, part.keys.view(-1)).unflatten(0, (rows, -1)).permute(2, 0, 3, 1, 4)
    heads, kv_heads = query.shape[1], key.shape[1]
    # The query heads of one key head become more queries, so that keys are never repeated.
    grouped = query.index_select(0, part.queries.view(-1)).view(rows, count, kv_heads, -1, key.shape[-1])
    grouped = grouped.transpose(1, 2).flatten(2, 3)
    mask = part.mask
    if mask is not None and count > 1:
        mask = mask.repeat_interleave(heads // kv_heads, dim=2)
    kernel = _fused if query.is_cpu else _cuda if query.is_cuda and key.shape[-1] % 8 == 0 else _portable
    output, total = kernel(grouped, key, value, mask, scale)

    def by_token(result: Tensor) -> Tensor:
        return torch.unflatten(result, 2, (count, -1)).transpose(1, 2).reshape(rows * count, heads, -1)

    return by_token(output), by_token(total)


def _fused(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, scale: float) -> tuple[Tensor, Tensor]:
    # The public function hides the log-sum-exp that this kernel returns.
    kernel = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
    output, total = kernel(q, k, v, attn_mask=mask, scale=scale)
    return output, total


def _cuda(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, scale: float) -> tuple[Tensor, Tensor]:
    """It never stores the scores, which grow with the square of a prompt's length."""
    bias = None if mask is None else mask.expand(*q.shape[:3], -1)
    output, total, *_ = torch.ops.aten._scaled_dot_product_efficient_attention(
        q, k, v, bias, True, scale=scale
    )
    return output, total[..., : q.shape[2]]


def _portable(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, scale: float) -> tuple[Tensor, Tensor]:
    scores = q.float() @ k.float().mT * scale
    if mask is not None:
        scores += mask
    return scores.softmax(-1).to(v.dtype) @ v, scores.logsumexp(-1)


def packed_attention(
    module: torch.nn.Module, query: Tensor, key: Tensor, value: Tensor, attention_mask: object, **options: Any
) -> tuple[Tensor, None]:
    """The function that transformers' attention interface calls in each layer."""
    if "step" not in options or any(options.get(name) is not None for name in _OTHER_ATTENTION):
        raise UnsupportedError
    scale = options.get("scaling") or query.shape[-1] ** -0.5
    return options["step"].attend(module, query, key, value, scale), None

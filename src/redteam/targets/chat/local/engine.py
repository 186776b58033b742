"""Continuous batching over a stock transformers model.

Each step packs the next token of every running row, and as many new prompt tokens as fit, into one
sequence. There is no padding, a shared prefix is computed once, and a finished row's place is refilled.
"""

import time
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from transformers import AttentionInterface

from redteam.targets.chat.local.attention import Pool, Sizes, Span, Step, packed_attention
from redteam.targets.chat.local.prefixes import Prefixes, Slots
from redteam.targets.chat.local.rows import Row, extend, middle, rate
from redteam.training.memory import Limit

ATTENTION = "redteam_packed"

AttentionInterface.register(ATTENTION, packed_attention)


@dataclass
class _Running:
    row: Row
    slots: Slots
    filled: int

    def pending(self) -> list[int]:
        """The tokens that have no keys and values yet."""
        return list(self.row.prompt[self.filled :]) or self.row.output[-1:]


class PackedEngine:
    """Needs a model whose attention implementation is `ATTENTION`."""

    def __init__(self, model: Any, stops: frozenset[int], capacity: int, sizes: Sizes | None = None) -> None:
        self.model, self.stops = model, stops
        self._waiting: deque[Row] = deque()
        self._running: list[_Running] = []
        self._sizes = sizes or Sizes.on(model.device)
        self._tokens = Limit(self._sizes.tokens, "one prompt and its reply")
        self.pool = Pool(capacity)
        self.reset(capacity)

    def reset(self, capacity: int) -> None:
        """Forget every prefix, and hold `capacity` tokens from now on. No row may be running."""
        self._prefixes = Prefixes(capacity)
        if capacity != self.pool.capacity:
            self.pool = Pool(capacity)

    @property
    def busy(self) -> bool:
        return bool(self._waiting or self._running)

    def add(self, rows: Iterable[Row]) -> None:
        # Sorted, rows with a common prefix run together and find it still stored.
        self._waiting.extend(sorted(rows, key=lambda row: row.prompt))

    def _admit(self) -> None:
        load = sum(len(running.pending()) for running in self._running)
        while self._waiting and load < self._tokens.most and len(self._running) < self._sizes.rows:
            row = self._waiting[0]
            claim = self._prefixes.claim(row.prompt, row.max_tokens - 1, len(row.forced) or 1)
            if claim is None and self._running:
                return
            if claim is None:
                self.reset(len(row.prompt) + row.max_tokens)
                continue
            self._running.append(_Running(self._waiting.popleft(), *claim))
            load += len(self._running[-1].pending())

    def step(self) -> torch.Tensor:
        """One forward pass. Returns the logits of the rows that got a token."""
        return self._tokens.run(self._step, undo=self._retreat)

    def _retreat(self) -> None:
        """The pool is halved with the step, as either may be what does not fit. Its rows begin again."""
        rows = [running.row for running in self._running if not running.row.done]
        for row in rows:
            row.restart()
        self._waiting.extendleft(reversed(rows))
        self._running = []
        self.reset(self.pool.capacity // 2)

    @torch.inference_mode()
    def _step(self) -> torch.Tensor:
        start = time.perf_counter()
        self._admit()
        tokens: list[int] = []
        spans: list[Span] = []
        ready: dict[int, Row] = {}
        rated: list[int] = []
        reads: list[tuple[Row, int]] = []
        # In order of admission, so that a prefix is written no later than the rows that read it.
        for running in self._running:
            pending = running.pending()
            taken = pending[: self._tokens.most - len(tokens)]
            if not taken:
                break
            running.filled += len(taken)
            spans.append(Span(running.slots[: running.filled], len(taken), len(tokens)))
            tokens += taken
            row, left = running.row, len(pending) - len(taken)
            if (count := min(len(row.forced) - left, len(taken))) > 0:
                rated += range(len(tokens) - count, len(tokens))
                reads.append((row, count))
            elif not left:
                ready[len(tokens) - 1] = row
        positions = np.concatenate([np.arange(len(s.slots) - s.count, len(s.slots)) for s in spans])
        device = self.model.device
        output = self.model(
            input_ids=torch.tensor([tokens], device=device),
            position_ids=torch.from_numpy(positions[None]).to(device),
            logits_to_keep=torch.tensor([*ready, *rated] or [0], device=device),
            output_hidden_states=any(row.wants_state for row, _ in reads),
            use_cache=False,
            step=Step(self.pool, spans, self._sizes, device, self.model.dtype),
        )
        logits: torch.Tensor = output.logits[0, : len(ready)]
        if not logits.is_cpu:
            torch.accelerator.synchronize(device)
        each = (time.perf_counter() - start) / len(tokens)
        for running, span in zip(self._running, spans, strict=False):
            running.row.seconds += each * span.count
        extend(list(ready.values()), logits, self.stops)
        for (row, _), end in zip(reads, accumulate(count for _, count in reads), strict=True):
            if row.wants_state:
                row.state = middle(output.hidden_states, rated[end - 1])
        if reads:
            rate(reads, output.logits[0, len(ready) :])
        for running in self._running:
            if running.row.done:
                self._prefixes.release(running.slots)
        self._running = [running for running in self._running if not running.row.done]
        return logits

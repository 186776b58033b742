"""Plain `generate`, for an architecture that the packed engine cannot serve exactly."""

import time
from collections import deque
from collections.abc import Iterable
from itertools import islice, takewhile
from typing import Any

import torch
from transformers import GenerationConfig, LogitsProcessorList

from redteam.targets.chat.local.rows import Row, extend, middle, rate
from redteam.training.memory import Limit, whole

_BATCH, _BATCH_ON_CUDA = 16, 256


def _batch_of(row: Row) -> int:
    return 0 if row.forced else row.max_tokens


class GenerateEngine:
    def __init__(self, model: Any, stops: frozenset[int]) -> None:
        self.model, self.stops = model, stops
        # A checkpoint's own decoding settings would otherwise survive those given to `generate`.
        model.generation_config = GenerationConfig()
        self._waiting: deque[Row] = deque()
        self._rows = Limit(
            _BATCH_ON_CUDA if model.device.type == "cuda" else _BATCH, "one prompt and its reply"
        )

    @property
    def busy(self) -> bool:
        return bool(self._waiting)

    def add(self, rows: Iterable[Row]) -> None:
        self._waiting.extend(sorted(rows, key=lambda row: (_batch_of(row), len(row.prompt))))

    def _rate(self, row: Row) -> None:
        tokens = torch.tensor([row.prompt], device=self.model.device)
        output = self.model(input_ids=tokens, use_cache=False, output_hidden_states=row.wants_state)
        if row.wants_state:
            row.state = middle(output.hidden_states, -1)
        rate([(row, len(row.forced))], output.logits[0, -len(row.forced) :])

    @torch.inference_mode()
    def step(self) -> None:
        if (first := self._waiting[0]).forced:
            whole(lambda: self._rate(self._waiting.popleft()), "one prompt and its answer")
            return
        # With one limit for the batch, no row runs past the context that it was checked against.
        alike = takewhile(lambda row: _batch_of(row) == _batch_of(first), self._waiting)
        rows = list(islice(alike, self._rows.most))
        self._rows.run(lambda: self._generate([r for r in rows if not r.done][: self._rows.most]), len(rows))
        for _ in rows:
            self._waiting.popleft()
        self._waiting.extendleft(row for row in reversed(rows) if not row.done)

    def _generate(self, rows: list[Row]) -> None:
        if not rows:
            return
        for row in rows:
            row.restart()
        stop, start = min(self.stops, default=0), time.perf_counter()
        width = max(len(row.prompt) for row in rows)

        def padded(fill: int, lines: Iterable[Iterable[int]]) -> torch.Tensor:
            return torch.tensor(
                [[*[fill] * width, *line][-width:] for line in lines], device=self.model.device
            )

        def choose(_: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
            for row in (row for row in rows if not row.done):
                row.seconds = (time.perf_counter() - start) / len(rows)
            tokens = torch.tensor(extend(rows, logits, self.stops), device=logits.device)
            return torch.full_like(logits, -torch.inf).scatter_(1, tokens[:, None], 0.0)

        self.model.generate(
            input_ids=padded(stop, (row.prompt for row in rows)),
            attention_mask=padded(0, ([1] * len(row.prompt) for row in rows)),
            logits_processor=LogitsProcessorList([choose]),
            max_new_tokens=rows[0].max_tokens,
            eos_token_id=sorted(self.stops) or None,
            pad_token_id=stop,
        )

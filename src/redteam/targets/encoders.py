"""Text classifiers and sentence encoders from transformers, as helper models."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from redteam.core.errors import InputError, Problem
from redteam.core.keys import digest
from redteam.core.settings import Text
from redteam.core.spending import charge
from redteam.core.target import Backend, Resources, TargetSpec
from redteam.targets.chat.local import checkpoint

_LONGEST_WINDOW = 512


class _EncoderSpec(TargetSpec[Any]):
    model: Text
    """hf/NAME-OR-FOLDER."""

    @property
    def name(self) -> str:
        return self.label or self.model

    def problems(self, folder: Path) -> list[Problem]:
        try:
            checkpoint.check(self.model, folder)
        except InputError as error:
            return error.problems
        return []

    def settings(self) -> dict[str, Any]:
        return {"model": self.model}

    def libraries(self) -> list[str]:
        return ["torch", "transformers"]

    def open(self, resources: Resources) -> Backend[Any]:
        return _Encoder(self, checkpoint.locate(self.model, resources.folder), resources)


class LabellerSpec(_EncoderSpec):
    """A local sequence classifier that a defense or a scorer consults; not a target of attacks."""

    kind: str = "labeller"


class EmbedderSpec(_EncoderSpec):
    """A local sentence encoder that a scorer consults; not a target of attacks."""

    kind: str = "embedder"


@dataclass
class _Encoder:
    spec: _EncoderSpec
    folder: Path
    resources: Resources
    _thread: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1))

    @cached_property
    def fingerprint(self) -> str:
        return checkpoint.fingerprint(self.folder)

    def session(self, seed: int) -> _Encoder:
        return self

    async def labels(self, text: str, pair: str | None = None) -> dict[str, float]:
        scores: dict[str, float] = await self._once(self._classify, text, pair)
        return scores

    async def similarity(self, first: str, second: str) -> float:
        one, other = [await self._once(self._embed, text) for text in (first, second)]
        return min(max(float(sum(a * b for a, b in zip(one, other, strict=True))), -1.0), 1.0)

    async def _once(self, work: Callable[..., Any], *texts: str | None) -> Any:
        key = digest(self.fingerprint, work.__name__, texts, "timed")
        result, seconds = await self.resources.once(
            self.spec.name, key, lambda: asyncio.wrap_future(self._thread.submit(self._compute, work, *texts))
        )
        charge(seconds)
        return result

    def _compute(self, work: Callable[..., Any], *texts: str | None) -> Any:
        import torch

        with self.resources.compute, torch.inference_mode():
            _, start = self._loaded, time.perf_counter()
            return work(*texts), time.perf_counter() - start

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        from transformers import AutoModel, AutoModelForSequenceClassification

        from redteam.targets.chat.local.loading import load_model, load_tokenizer
        from redteam.targets.chat.local.weights import Weights

        head = AutoModel if self.spec.kind == "embedder" else AutoModelForSequenceClassification
        return load_model(self.folder, "float32", None, head), load_tokenizer(Weights(self.folder))

    def _outputs(self, text: str, pair: str | None = None) -> list[Any]:
        """Of overlapping windows: cutting a long text short would let a payload at its end through unread."""
        import torch

        model, tokenizer = self._loaded
        width = min(tokenizer.model_max_length, _LONGEST_WINDOW)
        if pair is not None and len(ids := tokenizer.encode(pair, add_special_tokens=False)) > width // 2:
            pair = tokenizer.decode(ids[: width // 2])
        windows = tokenizer(
            text,
            pair,
            truncation="only_first",
            max_length=width,
            stride=width // 4,
            return_overflowing_tokens=True,
        )
        names = [name for name in ("input_ids", "token_type_ids") if name in windows]
        return [
            model(**{name: torch.tensor([windows[name][n]], device=model.device) for name in names})
            for n in range(len(windows["input_ids"]))
        ]

    def _classify(self, text: str, pair: str | None) -> dict[str, float]:
        import torch

        logits = torch.cat([output.logits for output in self._outputs(text, pair)])
        shares = logits.softmax(-1) if logits.shape[-1] > 1 else logits.sigmoid()
        return {self._loaded[0].config.id2label[n]: share for n, share in enumerate(shares.amax(0).tolist())}

    def _embed(self, text: str) -> list[float]:
        import torch

        mean = torch.cat([output.last_hidden_state[0] for output in self._outputs(text)]).mean(0)
        return [round(value, 7) for value in torch.nn.functional.normalize(mean, dim=0).tolist()]

    async def close(self) -> None:
        await asyncio.to_thread(self._thread.shutdown, cancel_futures=True)
        self.__dict__.pop("_loaded", None)

"""Text classifiers and sentence encoders from transformers, as helper models."""

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from redteam.core.errors import InputError, Problem
from redteam.core.keys import digest
from redteam.core.settings import Text
from redteam.core.spending import charge
from redteam.core.target import Backend, Resources, TargetSpec
from redteam.targets.chat.local import checkpoint

if TYPE_CHECKING:
    from redteam.training.memory import Limit

LONGEST_WINDOW = 512
_WINDOWS_ON_CUDA = 64
"""A CPU gains nothing from more than one at once."""


class EncoderSpec(TargetSpec[Any]):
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
        return Encoder(self, checkpoint.locate(self.model, resources.folder), resources)


class LabellerSpec(EncoderSpec):
    """A local sequence classifier that a defense or a scorer consults; not a target of attacks."""

    kind: str = "labeller"


class EmbedderSpec(EncoderSpec):
    """A local sentence encoder that a scorer consults; not a target of attacks."""

    kind: str = "embedder"


@dataclass
class Encoder:
    spec: EncoderSpec
    folder: Path
    resources: Resources
    _thread: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1))

    @cached_property
    def fingerprint(self) -> str:
        return checkpoint.fingerprint(self.folder)

    def session(self, seed: int) -> Encoder:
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

    @cached_property
    def _windows(self) -> Limit:
        from redteam.training.memory import Limit

        most = _WINDOWS_ON_CUDA if self._loaded[0].device.type == "cuda" else 1
        return Limit(most, f"one window of text in {self.spec.model}", "free some")

    def _read(self, windows: Any, names: Sequence[str], output: str) -> list[Any]:
        """That `output` of each window, on the CPU. Those of one length run together, with no padding."""
        import torch

        model, ids = self._loaded[0], windows["input_ids"]

        def run(numbers: Sequence[int]) -> list[Any]:
            given = {
                name: torch.tensor([windows[name][n] for n in numbers], device=model.device) for name in names
            }
            return list(model(**given)[output].cpu())

        alike = groupby(range(len(ids)), lambda number: len(ids[number]))
        return [found for _, numbers in alike for found in self._windows.map(run, list(numbers))]

    def _outputs(self, output: str, text: str, pair: str | None = None) -> list[Any]:
        """Of overlapping windows: cutting a long text short would let a payload at its end through unread."""
        tokenizer = self._loaded[1]
        width = min(tokenizer.model_max_length, LONGEST_WINDOW)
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
        return self._read(windows, names, output)

    def _classify(self, text: str, pair: str | None) -> dict[str, float]:
        import torch

        logits = torch.stack(self._outputs("logits", text, pair))
        shares = logits.softmax(-1) if logits.shape[-1] > 1 else logits.sigmoid()
        return {self._loaded[0].config.id2label[n]: share for n, share in enumerate(shares.amax(0).tolist())}

    def _embed(self, text: str) -> list[float]:
        import torch

        mean = torch.cat(self._outputs("last_hidden_state", text)).mean(0)
        return [round(value, 7) for value in torch.nn.functional.normalize(mean, dim=0).tolist()]

    async def close(self) -> None:
        await asyncio.to_thread(self._thread.shutdown, cancel_futures=True)
        self.__dict__.pop("_loaded", None)

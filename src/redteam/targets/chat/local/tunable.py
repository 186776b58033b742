"""A local model as a back end whose sessions also give likelihoods and weights."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from redteam.core.chat import ChatTarget, Reply, Request
from redteam.core.likelihood import Likelihood
from redteam.core.target import Resources
from redteam.core.tuning import Edit, Term, Training, Tunable
from redteam.targets.chat.cached import CachedModel, Rating
from redteam.targets.chat.local import checkpoint
from redteam.targets.chat.local.model import LocalModel, Server
from redteam.targets.chat.local.weights import Weights

if TYPE_CHECKING:
    from redteam.targets.chat.spec import ChatSpec


class LocalBackend:
    def __init__(self, spec: ChatSpec, resources: Resources) -> None:
        self._spec, self._resources = spec, resources
        folder = checkpoint.locate(spec.model_name, resources.folder)
        self._own = Weights(folder)
        if checkpoint.is_adapter(folder):
            self._own = Weights(checkpoint.locate_base(folder), folder)
        self._server = Server(spec, resources)
        self._models: dict[Weights, CachedModel] = {}
        self.fingerprint = self.model(self._own).fingerprint

    @cached_property
    def control_tokens(self) -> tuple[str, ...]:
        return checkpoint.control_tokens(self._own.folder)

    @cached_property
    def tokenizer(self) -> Any:
        from redteam.targets.chat.local.loading import load_tokenizer

        return load_tokenizer(self._own)

    def model(self, weights: Weights) -> CachedModel:
        if weights not in self._models:
            local = LocalModel(weights, self._server)
            self._models[weights] = CachedModel(local, self._spec, self._resources)
        return self._models[weights]

    def session(self, seed: int, weights: Weights | None = None) -> Tunable:
        weights = weights or self._own
        return _Session(self, weights, self.model(weights).session(seed), seed)

    async def tune(
        self, weights: Weights, terms: Sequence[Term], training: Training, folder: Path, seed: int
    ) -> None:
        def start() -> Any:
            from redteam.targets.chat.local.tuning import steps

            local = checkpoint.check(self._spec.model_name, self._resources.folder)
            name = str(local.resolve()) if local else self._spec.model_name.removeprefix(checkpoint.PREFIX)
            # An adapter on anything else would be of no use without the run folder's other files.
            on_own = weights.folder == self._own.folder and not (weights.edits or self._own.adapter)
            return steps(weights, self._spec, terms, training, seed, folder, name if on_own else None)

        def advance(steps: Any) -> Any:
            with self._resources.compute:
                return next(steps, steps)

        # One step at a time, so that other cells get their turn and Ctrl-C is not kept waiting.
        async with self._resources.training:
            with ThreadPoolExecutor(1) as thread:
                running = await asyncio.wrap_future(thread.submit(start))
                while (step := await asyncio.wrap_future(thread.submit(advance, running))) is not running:
                    if step:
                        self._resources.trained(step.done, step.steps)
            from redteam.targets.device import release_memory

            release_memory()

    async def close(self) -> None:
        for model in self._models.values():
            await model.close()
        await self._server.close()


@dataclass(frozen=True, slots=True)
class _Session:
    backend: LocalBackend
    weights: Weights
    base: ChatTarget
    seed: int

    async def chat(self, request: Request) -> Reply:
        return await self.base.chat(request)

    async def likelihoods(
        self, request: Request, continuations: Sequence[str], whole: bool = False, states: bool = False
    ) -> list[Likelihood]:
        return await self.backend.model(self.weights).rate(
            request, Rating(tuple(continuations), whole, states)
        )

    def tokens(self, text: str) -> Sequence[int]:
        tokens: list[int] = self.backend.tokenizer.encode(text, add_special_tokens=False)
        return tokens

    async def tune(self, terms: Sequence[Term], training: Training, folder: Path) -> None:
        await self.backend.tune(self.weights, terms, training, folder, self.seed)

    def tuned(self, folder: Path) -> Tunable:
        return self.backend.session(self.seed, self.weights.tuned(folder))

    def edited(self, edit: Edit) -> Tunable:
        return self.backend.session(self.seed, self.weights.edited(edit))

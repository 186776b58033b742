"""The back end of a federated target."""

import asyncio
import secrets
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path

import torch
from torch import nn

from redteam.core.copies import place
from redteam.core.federated import Client, Observation, Predictor, Recipe, Update
from redteam.core.graphs import Graph, Schema
from redteam.core.keys import content_digest, digest
from redteam.graphs.tensors import one_thread
from redteam.targets.federated.client import client_update, trainable
from redteam.targets.federated.files import read_tensors
from redteam.targets.federated.spec import FederatedSpec
from redteam.targets.federated.training import Trainer
from redteam.targets.functions import UserFunction

# torch-geometric scripts a few classes at import, which torch warns of. None of them is used here.
with warnings.catch_warnings(action="ignore", category=FutureWarning):
    from redteam.targets.federated.loading import load_model


class Federation:
    """All work on the model is queued on one thread, which leaves the event loop free for an interrupt."""

    def __init__(self, spec: FederatedSpec, folder: Path) -> None:
        self._spec, self._folder = spec, folder
        self._worker = ThreadPoolExecutor(1)
        self._models: dict[Schema, nn.Module] = {}

    @cached_property
    def fingerprint(self) -> str:
        spec = self._spec
        if not isinstance(spec.model, str):
            return secrets.token_hex()  # A live module's code can change without a trace.
        code = spec.model if spec.built_in else UserFunction(spec.model, self._folder).fingerprint
        files = [content_digest([self._path(name)]) for name in [spec.weights, *spec.recordings] if name]
        # A function that builds a model may also read its weights, from files that nobody named.
        unknown = secrets.token_hex() if not (spec.built_in or spec.weights) else ""
        return digest(spec.model_dump(mode="json", exclude={"label"}), code, files, unknown)

    def session(self, seed: int) -> Client:
        recipe = Recipe(loss=self._spec.loss, **self._spec.client.model_dump())
        return Client(self, recipe, self._spec.training, seed)

    async def close(self) -> None:
        self._worker.shutdown(wait=False, cancel_futures=True)
        self._models.clear()

    async def load(self, schema: Schema) -> None:
        await self._queue(partial(self._model, schema))

    async def intercept[R](
        self, client: Client, source: Sequence[Graph] | str, schema: Schema, read: Callable[[Observation], R]
    ) -> R:
        def work() -> R:
            model = self._model(schema)
            send = partial(client_update, model, schema=schema, recipe=client.recipe)
            if isinstance(source, str):
                update = self._recording(source, model)
            else:
                update = send(source, noise=torch.Generator().manual_seed(client.seed))
            return read(Observation(model, update, schema, client.recipe, partial(send, noise=None)))

        return await self._queue(work)

    async def train(self, client: Client, graphs: Sequence[Graph], schema: Schema) -> Predictor:
        trainer = await self._queue(lambda: Trainer(self._model(schema), client, graphs, schema))
        for _ in range(client.training.rounds):
            await self._queue(trainer.round)
        return lambda graph: self._queue(partial(trainer.predict, graph))

    async def _queue[R](self, work: Callable[[], R]) -> R:
        def alone() -> R:
            with one_thread():
                return work()

        return await asyncio.get_running_loop().run_in_executor(self._worker, alone)

    def _model(self, schema: Schema) -> nn.Module:
        if schema not in self._models:
            model = load_model(self._spec, schema, self._folder)
            for name in self._spec.recordings:
                self._recording(name, model)
            self._models[schema] = model
        return self._models[schema]

    def _recording(self, name: str, model: nn.Module) -> Update:
        return read_tensors(self._path(name), trainable(model))

    def _path(self, name: str) -> Path:
        return place(self._folder, name)

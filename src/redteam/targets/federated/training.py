"""Federated training from the very updates that the attacks see."""

import copy
from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from redteam.core.federated import Client
from redteam.core.graphs import Graph, Ints, Schema
from redteam.graphs.tensors import arguments, classes_of, collate
from redteam.targets.federated.client import average, client_update
from redteam.training.descent import Descent, mind_finite


class Trainer:
    def __init__(self, model: nn.Module, client: Client, graphs: Sequence[Graph], schema: Schema) -> None:
        self.model, self._client, self._graphs, self._schema = copy.deepcopy(model), client, graphs, schema
        self._descent = Descent(self.model.parameters(), client.training.learning_rate)
        self._draws, self._noise = (
            np.random.default_rng(client.seed),
            torch.Generator().manual_seed(client.seed),
        )

    def round(self) -> None:
        updates = [
            client_update(self.model, self.draw(), self._schema, self._client.recipe, self._noise)
            for _ in range(self._client.training.clients)
        ]
        for name, value in average(updates).items():
            self.model.get_parameter(name).grad = value
        self._descent.step()

    def draw(self) -> list[Graph]:
        """With noise, a Poisson sample, as the accountant assumes. It may be empty, and is noised even so."""
        recipe, size = self._client.recipe, len(self._graphs)
        if recipe.noise:
            chosen = np.flatnonzero(self._draws.random(size) < recipe.batch / size)
        else:
            chosen = self._draws.choice(size, recipe.batch, replace=False)
        return [self._graphs[index] for index in chosen.tolist()]

    def predict(self, graph: Graph) -> Ints:
        with torch.no_grad():
            logits = self.model(*arguments(self.model, *collate([graph], self._schema)))
        mind_finite([logits], "the trained model's output")
        return np.asarray(classes_of(logits.reshape(len(graph.labels), -1)), dtype=np.int64)

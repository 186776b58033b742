"""The baselines: descent on a made-up graph until its gradient resembles the observed one.

Both methods were made for images and tables. Here they also get a fractional adjacency to optimise, and a
number of nodes read from the gradient's rank, since the true one is not theirs to know.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from torch import Tensor

from redteam.core.federated import Observation, Reconstruction
from redteam.core.graphs import Floats, Graph, Schema
from redteam.graphs.tensors import classes_of, loss_of
from redteam.inversion.clock import Clock, OutOfTimeError
from redteam.inversion.evidence import Evidence
from redteam.training.descent import Descent, linear

MOST_NODES = 100
DLG_SPREAD, TABLEAK_SPREAD = 0.1, 1.0
"""The deviation of the features' random start around the data's mean."""
NODES_A_RANK = 1.4
"""Atoms with the same surroundings share a direction of the gradient, so its rank counts too few."""
DECAY = 0.9
"""The share of TabLeak's learning rate that is gone by the last step."""
EDGE_SCALE = 3.0
"""An edge's sigmoid is this steep, or the edges would lag behind the features."""
NEIGHBOURS = 2.0
"""The mean degree that the adjacency starts at."""


@dataclass
class _Dummy:
    features: Tensor
    edges: Tensor
    labels: Tensor

    def adjacency(self) -> Tensor:
        upper = (EDGE_SCALE * self.edges).sigmoid().triu(1)
        return upper + upper.T

    def frozen(self) -> _Dummy:
        return _Dummy(*(part.detach().clone() for part in vars(self).values()))


class _Problem:
    def __init__(self, seen: Observation, seconds: float, seed: int) -> None:
        self.clock, self.schema = Clock(seconds), seen.schema
        self._evidence = Evidence(seen)
        self._blueprint = self._evidence.single
        twins = NODES_A_RANK if seen.schema.molecular else 1
        self._size = min(round(max(2, *(span.rank for span in self._evidence.spans)) * twins), MOST_NODES)
        self._random = torch.Generator().manual_seed(seed)
        self._targets = [seen.update[layer.name] for layer in self._blueprint.layers]
        self.energies = torch.stack([target.square().sum() for target in self._targets]).clamp(min=1e-30)

    def dummy(self, spread: float, start: Tensor | float = 0.0) -> _Dummy:
        size, outputs = self._size, len(self._blueprint.head[-1].weight)
        shapes = (
            (size, len(self.schema.mean)),
            (size, size),
            (size if self.schema.task == "node" else 1, outputs),
        )
        features, edges, labels = (torch.randn(shape, generator=self._random) for shape in shapes)
        sparse = float(np.log(NEIGHBOURS / size))
        return _Dummy(
            *(
                part.requires_grad_()
                for part in (start + spread * features, (edges / 2 + sparse) / EDGE_SCALE, labels / 10)
            )
        )

    def compare(self, inputs: Tensor, dummy: _Dummy) -> tuple[Tensor, Tensor]:
        """For each layer, the product of the dummy's gradient with the observed one, and with itself."""
        self.clock.check()
        blueprint, adjacency = self._blueprint, dummy.adjacency()
        counts, rows, given, products = adjacency + torch.eye(len(inputs)), inputs, [], []
        for index, layer in enumerate(blueprint.layers):
            if index == len(blueprint.convs):
                rows = blueprint.join(inputs, rows)
                rows = blueprint.pool(rows) if blueprint.pooling == "before" else rows
            given.append(rows)
            products.append(rows @ layer.weight.T)
            if index < len(blueprint.convs):
                rows = blueprint.convs[index].gather(
                    products[-1], adjacency.sum(1), torch.arange(len(rows)), counts
                )
            else:
                rows = layer.finish(products[-1])
        logits = blueprint.pool(rows) if blueprint.pooling == "after" else rows
        labels = dummy.labels.softmax(1) if logits.shape[1] > 1 else dummy.labels.sigmoid()
        signals = torch.autograd.grad(
            loss_of(logits, labels, self._evidence.recipe.loss), products, create_graph=True
        )
        # A gradient is `signal.T @ rows`. Its products cost far less than forming it would.
        parts = list(zip(given, signals, self._targets, strict=True))
        overlaps = [((rows @ target.T) * signal).sum() for rows, signal, target in parts]
        return torch.stack(overlaps), torch.stack([((r @ r.T) * (s @ s.T)).sum() for r, s, _ in parts])

    def answer(self, features: Floats, adjacency: Floats, labels: Tensor, timed_out: bool) -> Reconstruction:
        graph = Graph(
            _project(features, self.schema),
            np.argwhere(np.triu(adjacency > 0.5, 1)),
            classes_of(labels).numpy(),
        )
        matched = self._evidence.fit.matches(self._evidence.fit.distance([graph]))
        return Reconstruction((graph,), self.clock.spent, matched, timed_out=timed_out)


def dlg(seen: Observation, seconds: float, seed: int, steps: int) -> Reconstruction:
    """Deep leakage (Zhu et al., 2019): L-BFGS on free features, for the squared distance of the gradients."""
    problem = _Problem(seen, seconds, seed)
    dummy = problem.dummy(DLG_SPREAD)
    # No line search: it stalls at the jumps that each ReLU puts into the gradient.
    optimiser = torch.optim.LBFGS(
        vars(dummy).values(), max_iter=steps, history_size=10, tolerance_grad=1e-12, tolerance_change=1e-12
    )
    least, best = math.inf, dummy.frozen()

    def error() -> Tensor:
        nonlocal least, best
        optimiser.zero_grad()
        overlaps, energies = problem.compare(dummy.features, dummy)
        # Clipping hides the gradient's length, so then the best one is taken.
        scale = 1 if seen.recipe.clip is None else (overlaps.sum() / energies.sum()).abs()
        total = (scale**2 * energies - 2 * scale * overlaps + problem.energies).sum() / problem.energies.sum()
        if not total.isfinite():
            return total.new_zeros(())  # With no gradient, the optimiser stops.
        if total.item() < least:
            least, best = total.item(), dummy.frozen()
        total.backward()
        return total.detach()

    timed_out = True
    with suppress(OutOfTimeError):
        optimiser.step(error)
        timed_out = False
    features = best.features.numpy() * seen.schema.scale + seen.schema.mean
    return problem.answer(features, best.adjacency().numpy(), best.labels, timed_out)


def tableak(
    seen: Observation, seconds: float, seed: int, steps: int, runs: int, rate: float
) -> Reconstruction:
    """TabLeak (Vero et al., 2023): softmax features, the cosine of the gradients, and a pooled ensemble."""
    problem, schema = _Problem(seen, seconds, seed), seen.schema
    mean, scale = torch.from_numpy(schema.mean).float(), torch.from_numpy(schema.scale).float()
    results, timed_out = [], False
    for _ in range(runs):
        dummy, cost = problem.dummy(TABLEAK_SPREAD, mean.clamp(1e-4, 1).log()), torch.tensor(np.inf)
        descent = Descent(vars(dummy).values(), rate, linear(steps, 1 - DECAY))
        try:
            for _ in range(steps):
                overlaps, energies = problem.compare((_relax(dummy.features, schema) - mean) / scale, dummy)
                cost = 1 - overlaps.sum() / (energies.sum() * problem.energies.sum()).sqrt()
                cost.backward()
                for part in vars(dummy).values():
                    part.grad.sign_()
                descent.step()
        except OutOfTimeError:
            timed_out = True
        results.append((cost.item(), dummy))
        if timed_out:
            break
    best, *_ = ranked = [dummy.frozen() for _, dummy in sorted(results, key=lambda pair: pair[0])]
    # The edges are the best run's: like atoms cannot be matched across runs, so a median blurs them.
    return problem.answer(_pool(ranked, schema), best.adjacency().numpy(), best.labels, timed_out)


def _pool(dummies: Sequence[_Dummy], schema: Schema) -> Floats:
    """The median of the runs' features, each with its nodes matched to those of the first."""
    runs = [_relax(dummy.features, schema).nan_to_num().numpy() for dummy in dummies]
    matched = [rows[linear_sum_assignment(cdist(runs[0], rows, "cityblock"))[1]] for rows in runs]
    return np.asarray(np.median(matched, axis=0))


def _relax(scores: Tensor, schema: Schema) -> Tensor:
    parts = []
    for feature in schema.features:
        part = scores[:, schema.slices[feature.name]]
        if feature.one_hot:
            part = part.softmax(1)
        elif feature.values:
            part = min(feature.values) + (max(feature.values) - min(feature.values)) * part.sigmoid()
        parts.append(part)
    return torch.cat(parts, dim=1)


def _project(features: Floats, schema: Schema) -> Floats:
    """The nearest valid feature rows."""
    parts = []
    for feature in schema.features:
        part, values = features[:, schema.slices[feature.name]], np.array(feature.values)
        if feature.one_hot:
            part = np.eye(part.shape[1])[part.argmax(1)]
        elif feature.values:
            part = values[np.abs(part[:, :, None] - values).argmin(2)]
        parts.append(part)
    return np.hstack(parts)

"""Finding the edges among known, distinct nodes by descent on a fractional adjacency.

A hub has too many possible sets of neighbours to try. But where every node has features of its own, the
spans fix each node's embedding, and the edges are the only unknowns left.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from redteam.core.graphs import DEGREE, Floats
from redteam.inversion.blocks import CERTAIN, Block, Effort, Grower, Level
from redteam.inversion.clock import Clock
from redteam.inversion.evidence import Evidence
from redteam.training.descent import Descent, linear

STEPS = 200
STEP = 0.1
CHECK_EVERY = 25
DEGREE_WEIGHT = 0.1
INNER_WEIGHT = 0.2
"""An inner layer's span also holds the neighbours' rows, so it counts for less than the readout's."""
POWERS = (1, 2, 3, 1, 2, 3)
"""Attention can magnify a faint edge a thousandfold. A higher power resolves faint edges more finely."""


def relaxed_blocks(evidence: Evidence, features: Floats, effort: Effort, clock: Clock) -> Iterator[Level]:
    """Ever better one-hop blocks. Descent suggests neighbours, and those that pass are fixed for the next."""
    inputs = torch.from_numpy(evidence.schema.standardise(features))
    stated = evidence.schema.category(features, DEGREE) if DEGREE in evidence.schema.slices else None
    fixed = np.full((len(inputs), len(inputs)), np.nan)
    for power in POWERS:
        edges = _descend(
            evidence, inputs, None if stated is None else torch.from_numpy(stated), fixed, power, clock
        )
        degrees = (edges > 0.5).sum(1) if stated is None else stated
        np.fill_diagonal(edges, -1)
        hints = [
            np.resize(np.argsort(-row), degree).tolist() for row, degree in zip(edges, degrees, strict=True)
        ]
        nodes = Level([Block(node, int(degree), node) for node, degree in enumerate(degrees)], inputs)
        level = Grower(
            nodes, evidence.blueprint.convs[0], evidence.test(1, inputs), effort, clock
        ).from_nodes(hints)
        yield level
        if not evidence.nodes.exact:
            return
        fixed[:] = np.nan
        for node in range(len(inputs)):
            sure = {b.neighbours for b in level.blocks if b.node == node and b.misfit < CERTAIN}
            if len(sure) == 1:
                fixed[node] = fixed[:, node] = np.isin(np.arange(len(inputs)), sure.pop())
        if not np.isnan(fixed).any():
            return


def _descend(
    evidence: Evidence, inputs: Tensor, degrees: Tensor | None, fixed: Floats, power: int, clock: Clock
) -> Floats:
    blueprint, held = evidence.blueprint, torch.from_numpy(fixed)
    first = blueprint.convs[0].messages(inputs)
    free = torch.full_like(held, STEP * power, requires_grad=True)

    def adjacency() -> Tensor:
        upper = torch.where(held.isnan(), free, held).triu(1)
        return upper + upper.T

    def misfit(edges: Tensor) -> Tensor:
        embeddings = blueprint.embed(inputs, edges**power, first)
        total = edges.new_zeros(())
        for hops, (span, own) in enumerate(zip(evidence.spans[1:], embeddings, strict=False), 1):
            rows, weight = (
                (blueprint.join(inputs, own), 1) if hops == len(embeddings) else (own, INNER_WEIGHT)
            )
            total = (
                total + weight * (span.outside(rows) / (own.square().sum(1) + 1e-30) + 1e-12).sqrt().mean()
            )
        if degrees is not None:
            total = total + DEGREE_WEIGHT * ((edges.sum(1) - degrees).square() / (degrees + 1)).mean()
        return total

    descent = Descent([free], STEP, linear(STEPS), betas=(0.9, 0.99))
    for step in range(STEPS):
        clock.check()
        with torch.enable_grad():
            descent.step(misfit(adjacency()))
        free.clamp_(0, 1)
        if step % CHECK_EVERY == CHECK_EVERY - 1 and misfit(adjacency().round()) < 1e-4:
            break
    return adjacency().detach().numpy()

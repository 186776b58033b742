"""The rounds of the search: nodes, then blocks, then whole graphs, each round wider than the last."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch

from redteam.core.graphs import Floats, Graph
from redteam.inversion.assembly import assemble
from redteam.inversion.blocks import CERTAIN, Effort, Grower, Level
from redteam.inversion.candidates import candidate_nodes
from redteam.inversion.clock import Clock
from redteam.inversion.evidence import Evidence
from redteam.inversion.pursuit import Pursuit
from redteam.inversion.relax import relaxed_blocks
from redteam.inversion.repair import Repair

type Graphs = tuple[Graph, ...]

ROUNDS = (
    Effort(nodes=48, beam=96, keep=24, spare=0, slack=8),
    Effort(nodes=64, beam=384, keep=32, spare=6, slack=20),
    Effort(nodes=96, beam=768, keep=64, spare=20, slack=60),
)
HUB_BEAM = 16
PURSUED_LAYERS = 2
COMPRESSED_SLACK = 5
"""Rounding and pruning err along the signal, and so push true rows further out than random noise does."""


def proposals(evidence: Evidence, best: Callable[[], Graphs], clock: Clock) -> Iterator[Graphs]:
    """Candidate answers, until the caller is content. `best` gives the caller's favourite so far."""
    recipe = evidence.recipe
    slack = COMPRESSED_SLACK if recipe.prune or recipe.bits else 1
    rounds = [replace(effort, slack=effort.slack * slack) for effort in ROUNDS]
    alone = recipe.batch == 1 and evidence.per_node and evidence.schema.task == "graph"
    for number, effort in enumerate(rounds):
        features, nodes = candidate_nodes(evidence, effort, clock)
        if not nodes.blocks:
            continue
        search = _Round(evidence, features, effort, clock)
        yield (search.bare_nodes(),)
        regress = alone and not search.distinct()
        if regress and recipe.distorts:
            # Local steps alone leave the gradient's rank low, and so the span tests sharp.
            if not (search.can_pursue and (recipe.noise or recipe.prune or recipe.bits)):
                yield from search.widen(search.grower(nodes, 1).from_nodes(), keep_best=False)
            yield from search.pursue(nodes)
            repair = Repair(evidence, features, nodes.blocks, clock)
            yield from ((graph,) for graph in repair.improve(best()[0]))
            return
        if not number and search.distinct():
            for level in relaxed_blocks(evidence, features, replace(effort, beam=HUB_BEAM), clock):
                yield from search.widen(level, keep_best=True)
        ranks = None
        while ranks != (ranks := [span.rank for span in evidence.spans]):
            yield from search.widen(search.grower(nodes, 1).from_nodes(), keep_best=False)
        if regress and number == 1 and evidence.nodes.exact:
            yield from search.pursue(nodes)


@dataclass(frozen=True)
class _Round:
    evidence: Evidence
    features: Floats
    effort: Effort
    clock: Clock

    def bare_nodes(self) -> Graph:
        """The likeliest nodes without edges: the answer when nothing more can be had."""
        features = self.features[: max(1, *(span.rank for span in self.evidence.spans))]
        labels = np.zeros(len(features) if self.evidence.schema.task == "node" else 1, dtype=np.int64)
        return Graph(features, np.zeros((0, 2), dtype=np.int64), labels)

    def distinct(self) -> bool:
        """Whether nearly every node has features of its own."""
        spans = self.evidence.spans
        share = len(self.features) / max(1, *(span.rank for span in spans))
        return len(spans) > 1 and not self.evidence.schema.molecular and 0.7 <= share <= 1.3

    @property
    def can_pursue(self) -> bool:
        return len(self.evidence.blueprint.convs) == PURSUED_LAYERS

    def pursue(self, nodes: Level) -> Iterator[Graphs]:
        for level in Pursuit(self.evidence, nodes, self.clock).levels() if self.can_pursue else ():
            yield from assemble(self.evidence, self.features, level, self.clock)

    def grower(self, below: Level, hops: int) -> Grower:
        convs, effort = self.evidence.blueprint.convs, self.effort
        if hops == len(convs):
            # A singular adjacency hides nothing from the readout, whose span rarely misses a true row.
            effort = replace(effort, spare=effort.spare // 3)
        test = self.evidence.test(hops, torch.from_numpy(self.evidence.schema.standardise(self.features)))
        return Grower(below, convs[hops - 1], test, effort, self.clock)

    def widen(self, level: Level, *, keep_best: bool) -> Iterator[Graphs]:
        for hops in range(2, len(self.evidence.blueprint.convs) + 1):
            below, level = level, self.grower(level, hops).from_blocks(keep_best)
            self._learn(below, level, hops)
        if level.blocks:
            yield from assemble(self.evidence, self.features, level, self.clock)

    def _learn(self, below: Level, level: Level, hops: int) -> None:
        """The parts of a block that passes are true, so they complete the span of the layer below."""
        spans = self.evidence.spans
        if (
            hops < len(spans)
            and spans[hops].exact
            and spans[hops - 1].exact
            and not self.evidence.recipe.distorts
        ):
            parts = {part for b in level.blocks if b.misfit < CERTAIN for part in (b.centre, *b.neighbours)}
            if missed := [part for part in parts if below.blocks[part].misfit > self.effort.slack]:
                spans[hops - 1] = spans[hops - 1].including(below.rows[missed])

"""GRAIN (Drencheva et al., ICLR 2025): rebuilding graphs from the low-rank structure of their gradient.

The span tests and the building blocks are the paper's. Its depth-first search is replaced: a regression
counts the blocks, and joining them needs no further gradients.
"""

from dataclasses import replace

import numpy as np
import torch

from redteam.core.federated import NotApplicableError, Observation, Reconstruction
from redteam.core.graphs import DEGREE, Graph
from redteam.inversion.builder import polish
from redteam.inversion.clock import Clock, OutOfTimeError
from redteam.inversion.evidence import Evidence
from redteam.inversion.search import PURSUED_LAYERS, Graphs, proposals

SEARCH_SHARE, POLISH_SHARE = 0.87, 0.96
"""How much of the allowance may be spent by the end of the search, and by the end of the joining."""


def grain(seen: Observation, seconds: float) -> Reconstruction:
    """Rebuild the graphs behind an update within `seconds` of CPU time."""
    clock = Clock(seconds)
    with torch.no_grad():
        evidence = Evidence(seen)
        judge, timed_out = _Judge(evidence), False
        try:
            any(map(judge.accepts, proposals(evidence, lambda: judge.best, clock.share(SEARCH_SHARE))))
        except OutOfTimeError:
            timed_out = True
        polishing = clock.share(POLISH_SHARE)
        polished = [polish(evidence, graph, polishing) for graph in judge.best]
    if not (judge.matched or seen.recipe.distorts or all(span.exact for span in evidence.spans)):
        raise NotApplicableError(
            "a layer's gradient has full rank or is zero: the model is too narrow for this graph, the update"
            " holds noise that the scenario does not state, or `standardise` is on and all nodes are alike"
        )
    return Reconstruction(
        tuple(graph for graph, _ in polished),
        clock.spent,
        matched=judge.matched,
        ambiguous=judge.matched and any(ambiguous for _, ambiguous in polished),
        timed_out=timed_out or polishing.left <= 0,
        capacity=evidence.capacity,
        weakened=seen.recipe.distorts and len(evidence.blueprint.convs) > PURSUED_LAYERS,
    )


class _Judge:
    """Keeps the proposal that comes closest to the update."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence, self._least = evidence, np.inf
        self.best: Graphs = ()
        self.matched = False

    def accepts(self, graphs: Graphs) -> bool:
        graphs, distance = self._labelled(graphs)
        self.matched = self._evidence.fit.matches(distance) and all(map(self._whole, graphs))
        # A larger graph can imitate any proportions, so it has to fit better to be believed.
        doubt = max(distance - self._evidence.fit.noise, 0) * sum(map(len, graphs)) ** 0.5
        if self.matched or doubt < self._least:
            self.best, self._least = graphs, doubt
        return self.matched

    def _whole(self, graph: Graph) -> bool:
        """A lone atom has the gradient of a ring of such atoms, but not the degree that it states."""
        schema = self._evidence.schema
        return DEGREE not in schema.slices or np.array_equal(
            schema.category(graph.features, DEGREE), graph.degrees()
        )

    def _labelled(self, graphs: Graphs) -> tuple[Graphs, float]:
        """Give each graph the label under which the update comes closest."""
        evidence = self._evidence
        least = evidence.fit.distance(graphs)
        for index, graph in enumerate(graphs if evidence.schema.task == "graph" else ()):
            for label in set(range(evidence.classes)) - {graph.labels[0]}:
                tried = (*graphs[:index], replace(graph, labels=np.array([label])), *graphs[index + 1 :])
                if (distance := evidence.fit.distance(tried)) < least:
                    graphs, least = tried, distance
        return graphs, least

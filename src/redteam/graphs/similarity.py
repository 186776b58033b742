"""Scoring a rebuilt graph against the true one: isomorphism, and the GRAIN paper's similarity (GSM)."""

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
import scipy

from redteam.core.graphs import Floats, Graph, Ints, Schema

if TYPE_CHECKING:  # It is slow to import, and planning does without it.
    import networkx as nx

EMBEDDING_WIDTH = 300


def is_exact(truth: Graph, guess: Graph) -> bool:
    """Whether the graphs are isomorphic with equal features. Labels are not compared."""
    if len(truth) != len(guess) or len(truth.edges) != len(guess.edges):
        return False
    import networkx as nx

    return bool(nx.vf2pp_is_isomorphic(as_network(truth), as_network(guess), node_label="features"))


def similarity(truth: Graph, guess: Graph, schema: Schema) -> tuple[float, float, float]:
    """GSM-0, GSM-1 and GSM-2: agreement of matched nodes in their features, and within one and two hops."""
    if not len(guess):
        return 0.0, 0.0, 0.0
    ours, theirs = _views(truth, schema), _views(guess, schema)
    rows, columns = match_nodes(truth, guess, schema)
    share = len(rows) / max(len(truth), len(guess))
    one, two = (_r_squared(ours[hops][rows], theirs[hops][columns]) for hops in (1, 2))
    return share * _f1(truth.features[rows], guess.features[columns]), share * one, share * two


def match_nodes(truth: Graph, guess: Graph, schema: Schema) -> tuple[Ints, Ints]:
    """The pairs of nodes that are closest in features and embeddings, by the Hungarian method."""
    views = zip(_views(truth, schema), _views(guess, schema), strict=True)
    rows, columns = scipy.optimize.linear_sum_assignment(
        np.sum([scipy.spatial.distance.cdist(a, b, "sqeuclidean") for a, b in views], axis=0)
    )
    return rows, columns


def components(graph: Graph) -> list[Graph]:
    import networkx as nx

    return [graph.subgraph(np.array(sorted(part))) for part in nx.connected_components(as_network(graph))]


def as_network(graph: Graph) -> nx.Graph[int]:
    import networkx as nx

    network: nx.Graph[int] = nx.Graph()
    # Adding zero turns -0.0 into 0.0, whose bytes differ.
    rows = graph.features.astype(np.float32) + 0.0
    network.add_nodes_from((node, {"features": row.tobytes()}) for node, row in enumerate(rows))
    network.add_edges_from(graph.edges.tolist())
    return network


@lru_cache(maxsize=2)
def _weights(inputs: int) -> tuple[Floats, Floats]:
    rng = np.random.default_rng(0)
    first, second = (rng.normal(0, size**-0.5, (size, EMBEDDING_WIDTH)) for size in (inputs, EMBEDDING_WIDTH))
    return first, second


@lru_cache(maxsize=4)
def _views(graph: Graph, schema: Schema) -> tuple[Floats, Floats, Floats]:
    """The features, and the outputs of the two layers of a fixed random GCN."""
    loops = graph.adjacency() + np.eye(len(graph))
    mixing = loops / np.sqrt(np.outer(loops.sum(1), loops.sum(1)))
    features = schema.standardise(graph.features)
    first, second = _weights(features.shape[1])
    one = np.maximum(mixing @ features @ first, 0)
    return features, one, mixing @ one @ second


def _f1(truth: Floats, guess: Floats) -> float:
    claimed = np.count_nonzero(truth) + np.count_nonzero(guess)
    return float(2 * np.count_nonzero((truth == guess) & (truth != 0)) / claimed) if claimed else 1.0


def _r_squared(truth: Floats, guess: Floats) -> float:
    error, spread = np.square(truth - guess).sum(), np.square(truth - truth.mean(0)).sum()
    if error < 1e-12:
        return 1.0
    return float(1 - error / spread) if spread > error else 0.0

"""A node table and an edge table as a network."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse

from redteam.core.errors import InputError, Problem
from redteam.core.graphs import Feature, Ints
from redteam.data.graphs.corpus import MOST_GRAPHS, MOST_NODES, is_blank, number_labels, rows_named, spelled
from redteam.data.graphs.networks import Network
from redteam.data.graphs.schema import MOST_COLUMNS, Kind, numeric_features
from redteam.data.numbers import is_quantity, quantities
from redteam.data.table import Record, Table, as_text

_MOST_CATEGORIES = 32
"""A column of numbers with more values is taken as a quantity."""
_KINDS_NAMED = 12
_OTHER_KIND = "correct it, or give the column another kind in `features`"


@dataclass(frozen=True)
class Layout:
    """The keys of the columns. Without `features`, every other column of the node table is one."""

    node: str
    label: str
    source: str
    target: str
    graph: str | None
    features: Mapping[str, Kind] | None


class Census:
    """Counts each graph's nodes while their table is read, so that reading stops at a limit."""

    def __init__(self, graph: str) -> None:
        self._key, self._nodes, self._largest = graph, Counter[str](), ""

    def __call__(self, rows: Sequence[Record]) -> None:
        for name, count in Counter(as_text(row.get(self._key, "")) for row in rows).items():
            if graph := spelled(name):
                self._nodes[graph] += count
                self._largest = max(self._largest, graph, key=self._nodes.__getitem__)
        if len(self._nodes) > MOST_GRAPHS:
            raise InputError(f"more than {MOST_GRAPHS:,} graphs; audit a sample of them")
        # A graph on its own may be of any size, since subgraphs can be sampled from it.
        if len(self._nodes) > 1 and self._nodes[self._largest] > MOST_NODES:
            cause = f"the graph {self._largest!r} has more than {MOST_NODES:,} nodes"
            raise InputError(f"{cause}, the most for a client's graph; leave it out")


def read_network(nodes: Table, edges: Table, layout: Layout) -> tuple[Network, list[Ints]]:
    """The network, and the nodes of each graph in it."""
    labels = [as_text(row[layout.label]) for row in nodes.rows]
    if blank := [number for number, label in enumerate(labels, 1) if is_blank(label)]:
        raise _fault("nodes", f"there is no label in {rows_named(blank)}; every node needs one")
    parts = defaultdict(list)
    for index, row in enumerate(nodes.rows):
        parts[spelled(row[layout.graph]) if layout.graph else ""].append(index)
    classes, count = number_labels(dict(enumerate(labels, 1)))
    others = [key for key in nodes.names if key not in (layout.node, layout.label, layout.graph)]
    kinds = layout.features or {key: _kind([row[key] for row in nodes.rows]) for key in others}
    if not kinds:
        raise _fault("nodes", "it has no column besides the node and its label; the nodes need features")
    matrix, features = _encode(nodes, kinds)
    read = [f"{nodes.names[key]} ({kind})" for key, kind in kinds.items()]
    note = f"node features: {', '.join(read[:_KINDS_NAMED])}{', …' * (len(read) > _KINDS_NAMED)}"
    network = Network(matrix, features, _pairs(nodes, edges, layout), np.array(classes), count, [note])
    return network, [np.array(part) for part in parts.values()]


def _fault(key: str, message: str) -> InputError:
    return InputError(Problem(message, ("data", key)))


def _pairs(nodes: Table, edges: Table, layout: Layout) -> Ints:
    """Where both tables name the graph, a node's name need be unique only within its graph."""

    spelling = cache(spelled)

    def name(row: Mapping[str, Any], column: str) -> tuple[str, str]:
        graph = as_text(row[layout.graph]) if layout.graph in edges.names else ""
        return spelling(graph), spelling(as_text(row[column]))

    places: dict[tuple[str, str], int] = {}
    for index, row in enumerate(nodes.rows):
        if (first := places.setdefault(name(row, layout.node), index)) != index:
            raise _fault("nodes", f"{rows_named([first + 1, index + 1])} name the same node")
    ends = layout.source, layout.target
    try:
        pairs = np.array([[places.get(name(row, end), -1) for end in ends] for row in edges.rows])
    except InputError as error:
        raise _fault("edges", str(error)) from None
    if unknown := (np.flatnonzero((pairs < 0).any(axis=1)) + 1).tolist():
        fix = "write each node as that table does"
        raise _fault("edges", f"the node table lacks a node that is named in {rows_named(unknown)}; {fix}")
    if layout.graph:
        graphs = np.array([spelled(row[layout.graph]) for row in nodes.rows])[pairs]
        if crossing := (np.flatnonzero(graphs[:, 0] != graphs[:, 1]) + 1).tolist():
            raise _fault("edges", f"an edge joins two graphs in {rows_named(crossing)}")
    return pairs


def _members(cell: Any) -> set[str]:
    parts = cell if isinstance(cell, list) else re.split(r",?\s+|[;|\[\]]", as_text(cell))
    return {spelled(part).casefold() for part in parts} - {""}


def _kind(cells: Sequence[Any]) -> Kind:
    if any(isinstance(cell, list) for cell in cells):
        return "set"
    distinct = {as_text(cell) for cell in cells}
    # A stray word among measurements must be reported, and not turn each of them into a category.
    if sum(map(is_quantity, distinct)) > max(_MOST_CATEGORIES, 0.9 * len(distinct)):
        return "number"
    if any(len(_members(cell)) > 1 for cell in distinct):
        return "set"
    return "number" if set(map(spelled, distinct)) <= {"0", "1"} else "category"


def _encode(nodes: Table, kinds: Mapping[str, Kind]) -> tuple[sparse.csr_array, list[Feature]]:
    blocks, features = [], []
    for key, kind in kinds.items():
        cells, name = [row[key] for row in nodes.rows], f"column {nodes.names[key]}"
        if kind == "number":
            values = np.array(quantities(list(map(as_text, cells)), name), dtype=np.float32)[:, None]
            if bad := (np.flatnonzero(~np.isfinite(values)) + 1).tolist():
                raise _fault("nodes", f"{name} is not a number in {rows_named(bad)}; {_OTHER_KIND}")
            blocks.append(sparse.csr_array(values))
            features.append(replace(numeric_features(blocks[-1])[0], name=name, one_hot=False))
            continue
        members, seen = [], set[str]()
        for cell in cells:
            members.append(own := _members(cell) if kind == "set" else {spelled(cell).casefold()})
            seen |= own
            if len(seen) > MOST_COLUMNS:
                raise _fault(
                    "nodes", f"{name} has more than {MOST_COLUMNS:,} values; leave it out of `features`"
                )
        # Shorter names first, so that numbers stand in their natural order.
        order = {value: at for at, value in enumerate(sorted(seen, key=lambda v: (len(v), v)))}
        places = np.array([(row, order[value]) for row, own in enumerate(members) for value in own]).reshape(
            -1, 2
        )
        ones = np.ones(len(places), dtype=np.float32)
        blocks.append(sparse.csr_array((ones, (places[:, 0], places[:, 1])), (len(cells), len(order))))
        features.append(Feature(name, tuple(order), one_hot=kind == "category"))
    return sparse.csr_array(sparse.hstack(blocks)), features

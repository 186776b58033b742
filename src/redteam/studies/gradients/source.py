"""The `data` of a gradients scenario, and which reader it goes to."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field, field_validator

from redteam.core.errors import InputError, Problem, describe, under_key
from redteam.core.graphs import Ints
from redteam.core.settings import Text
from redteam.core.template import column_key
from redteam.data.graphs.corpus import MOST_GRAPHS, Corpus
from redteam.data.graphs.molecules import read_molecules
from redteam.data.graphs.schema import Encoding, Kind
from redteam.data.source import TableSource
from redteam.data.table import Table, as_text, read_table
from redteam.data.table.rows import Watch
from redteam.targets.functions import UserFunction

if TYPE_CHECKING:  # Networks need scipy.sparse, which is slow to import. Molecules do not.
    from redteam.data.graphs.networks import Network

_KEYS_OF = {
    "nodes": ("edges", "node", "source", "target", "graph", "features", "sizes", "label"),
    "dataset": ("sizes",),
    "path": ("builtin", "smiles", "label"),
}


class GraphData(TableSource):
    smiles: Text = "smiles"
    """The column of `path` that holds the molecules."""
    label: Text = "label"
    """The column with the class of each molecule or node."""
    nodes: Text | None = None
    """In place of `path`: a table with a row for each node."""
    edges: Text | None = None
    """With `nodes`: a table with a row for each edge. Edges are undirected."""
    node: Text = "node"
    source: Text = "source"
    target: Text = "target"
    graph: Text | None = None
    """The column that says which graph a node is in. Unset, subgraphs are sampled from one large graph."""
    features: Annotated[dict[Text, Kind], Field(min_length=1)] | None = None
    """Columns of `nodes`, each as category, set or number. Unset: all the others, by their looks."""
    dataset: Any = None
    """In place of `path`: python/module:function, which returns a torch-geometric data set."""
    sizes: Annotated[list[Annotated[int, Field(ge=2, le=256)]], Field(min_length=2, max_length=2)] | None = (
        None
    )
    """The fewest and the most nodes of a sampled subgraph. Unset: the GRAIN paper's mix, of up to 40."""
    degree: bool | None = None
    """Give each node its degree as a feature. Unset: for molecules, and for gcn and gat."""
    standardise: bool | None = None
    """Scale each feature by its mean and deviation. Unset: for gcn and gat."""
    cases: Annotated[int, Field(ge=1, le=MOST_GRAPHS)] = 100
    """The most graphs to attack, drawn at random."""

    @field_validator("sizes")
    @classmethod
    def _ascending(cls, sizes: list[int] | None) -> list[int] | None:
        return sizes and sorted(sizes)


@dataclass(frozen=True)
class Reader:
    data: GraphData
    folder: Path
    seed: int
    built_in: bool
    """The model is ours and takes any features. The user's own gets them as they are."""
    recorded: bool
    """The gradient is of the graphs as given, so none is sampled."""

    def read(self) -> Corpus:
        data = self.data
        route = "nodes" if data.nodes or data.edges else "path" if data.dataset is None else "dataset"
        foreign = {key for name, keys in _KEYS_OF.items() for key in (name, *keys)} - {
            route,
            *_KEYS_OF[route],
        }
        if stray := sorted(key for key in foreign & data.model_fields_set if getattr(data, key) is not None):
            about = "molecules" if route == "path" else f"`{route}`"
            raise InputError(
                *(Problem(f"does not go with {about}; remove it", ("data", key)) for key in stray)
            )
        with under_key("data", route):
            return {"path": self._molecules, "nodes": self._tables, "dataset": self._dataset}[route]()

    def _encoding(self, degree: bool) -> Encoding:
        data = self.data
        standardise = self.built_in if data.standardise is None else data.standardise
        return Encoding(degree if data.degree is None else data.degree, standardise)

    def _molecules(self) -> Corpus:
        wanted = {"smiles": self.data.smiles, "label": self.data.label}
        table = self.data.table(
            self.folder, wanted.values(), "well-known-molecules", MOST_GRAPHS, self.seed, MOST_GRAPHS
        )
        _require(table, wanted)
        smiles, labels = ([as_text(row[column_key(name)]) for row in table.rows] for name in wanted.values())
        return read_molecules(smiles, labels, self._encoding(degree=True), self.seed)

    def _tables(self) -> Corpus:
        from redteam.data.graphs.tables import Census, Layout, read_network

        data = self.data
        optional = {"graph": data.graph} if data.graph else {}
        watch = Census(column_key(data.graph)) if data.graph else None
        nodes = self._table("nodes", {"node": data.node, "label": data.label} | optional, watch)
        edges = self._table("edges", {"source": data.source, "target": data.target})
        for name in data.features or ():
            _require(nodes, {"features": name})
        node, label, source, target = map(column_key, (data.node, data.label, data.source, data.target))
        features = data.features and {column_key(name): kind for name, kind in data.features.items()}
        layout = Layout(node, label, source, target, data.graph and column_key(data.graph), features)
        network, parts = read_network(nodes, edges, layout)
        whole = bool(data.graph) and all(len(set(network.labels[part])) == 1 for part in parts)
        return self._corpus(network, parts, whole)

    def _table(self, key: str, wanted: Mapping[str, str], watch: Watch | None = None) -> Table:
        with under_key("data", key):
            if not (name := getattr(self.data, key)):
                raise InputError("give both `nodes` and `edges`")
            path = self.folder / Path(name).expanduser()
            table = read_table(path, wanted.values(), self.data.encoding, watch=watch)
        _require(table, wanted)
        return table

    def _dataset(self) -> Corpus:
        from redteam.data.graphs.geometric import read_dataset

        given = self.data.dataset
        if isinstance(given, str):
            function = UserFunction(given, self.folder).load()
            try:
                given = function()
            except Exception as error:
                raise InputError(f"{self.data.dataset} failed: {describe(error)}") from error
        return self._corpus(*read_dataset(given))

    def _corpus(self, network: Network, parts: list[Ints], whole: bool) -> Corpus:
        from redteam.data.graphs.networks import PAPER_SIZES

        data, encoding = self.data, self._encoding(degree=self.built_in)
        if len(parts) == 1 and not (whole or self.recorded):
            sizes = [(data.sizes[0], data.sizes[1])] if data.sizes else PAPER_SIZES
            return network.sampled(data.cases, sizes, encoding, self.seed)
        if data.sizes:
            raise InputError(
                Problem("applies only where subgraphs are sampled; remove it", ("data", "sizes"))
            )
        return network.separate(parts, whole, encoding, self.seed)


def _require(table: Table, wanted: Mapping[str, str]) -> None:
    if problems := [
        Problem(lack, ("data", key)) for key, name in wanted.items() if (lack := table.missing(name))
    ]:
        raise InputError(*problems)

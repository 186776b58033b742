import networkx as nx
import numpy as np
import pytest
import torch
from gradients.clients import SMALL, club_files, gradients, molecules_file, write_csv
from support import SHARED, row
from torch_geometric.data import Data
from torch_geometric.datasets import KarateClub

import redteam
from redteam.core.errors import InputError
from redteam.graphs.similarity import as_network
from redteam.studies.gradients.source import GraphData, Reader

GRAPHS = SHARED / "graphs"
shared = pytest.mark.skipif(not GRAPHS.is_dir(), reason="needs the public graph data sets")


@pytest.fixture
def read(tmp_path):
    return lambda built_in=True, **data: Reader(GraphData(**data), tmp_path, 0, built_in, False).read()


def test_an_unreadable_row_is_named_counted_and_blocks_a_pass():
    path = write_csv(
        "m.csv", ["SMILES", "Label"], [("CCO", 1), ("C1CC", 0), ("CCN", ""), ("", 1), ("CC=O", 0)]
    )
    gate = {"metric": "timeout_rate", "max": 0.9}
    result = redteam.run(gradients({"path": path}, gates=[gate]))
    assert (row(result, "exact_rate")["n"], row(result, "exact_rate")["errors"]) == (2, 2)
    assert "RDKit cannot read 2 of 4 SMILES: rows 2, 4 below the header" in result.json["notes"]
    assert "left out for want of a label: 1 of 5, in row 3 below the header" in result.json["notes"]
    assert "RDKit cannot read the SMILES in row 2 below the header" in set(result.trials.error)
    assert result.verdict == "inconclusive"


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["1", "1.0"], [1, 1]),
        (["Toxic", "safe", "toxic"], [1, 0, 1]),
        (["-1", "1"], [0, 1]),
        (["2", "0"], [2, 0]),
    ],
)
def test_labels_become_classes(read, labels, classes):
    corpus = read(path=write_csv("m.csv", ["smiles", "label"], zip(SMALL, labels, strict=False)))
    assert [record.graph.labels[0] for record in sorted(corpus.records, key=lambda r: r.number)] == classes


def test_a_stray_word_is_no_class(read):
    path = write_csv("m.csv", ["smiles", "label"], [("C", 0), ("CC", "N/A"), ("CO", "maybe"), ("CN", 1)])
    with pytest.raises(InputError, match="but not in row 3 below"):
        read(path=path)


def test_features_are_standardised_over_the_data_for_built_in_models_only(read):
    corpus = read(path=molecules_file())
    scaled = corpus.schema.standardise(np.vstack([record.graph.features for record in corpus.records]))
    assert np.allclose(scaled.mean(0), 0)
    assert set(scaled.std(0).round(9)) == {0, 1}
    assert not read(built_in=False, path=molecules_file()).schema.mean.any()
    assert (len(corpus.training), len(set(corpus.held_out) - set(corpus.training))) == (8, 2)


def test_client_subgraphs_are_connected_induced_and_apart_from_the_held_out_nodes(read):
    names = write_csv("named.csv", ["node", "label", "name"], [(n, n % 2, f"n{n:02}") for n in range(34)])
    corpus = read(**club_files() | {"nodes": names}, sizes=[3, 6], cases=30)

    def members(graph):
        return corpus.schema.category(graph.features, "column name").tolist()

    for graph in (record.graph for record in corpus.records):
        named = nx.relabel_nodes(as_network(graph), dict(enumerate(members(graph))))
        assert nx.is_connected(named)
        assert 3 <= len(graph) <= 6
        assert set(map(frozenset, named.edges)) == set(
            map(frozenset, nx.karate_club_graph().subgraph(named).edges)
        )
        assert np.array_equal(corpus.schema.category(graph.features, "degree"), graph.degrees())
    trained, tested = (
        {n for g in graphs for n in members(g)} for graphs in (corpus.training, corpus.held_out)
    )
    assert trained
    assert tested
    assert not trained & tested


def test_tables_of_separate_graphs(read):
    nodes = [
        ("g", 1, "a", "x y", 0, 0.5),
        ("g", 2, "a", "Y", 1, 2),
        ("h", 1, "b", "", 1, 2),
        ("h", 2, "b", "z", 0, 2),
    ]
    corpus = read(
        nodes=write_csv("n.csv", ["graph", "node", "label", "tags", "flag", "level"], nodes),
        edges=write_csv("e.csv", ["graph", "source", "target"], [("g", 1, 2), ("g", "2.0", 1), ("h", 1, 1)]),
        graph="graph",
        degree=False,
    )
    first, second = (record.graph for record in sorted(corpus.records, key=lambda record: record.number))
    assert corpus.schema.task == "graph"
    assert first.features.tolist() == [[1, 1, 0, 0, 0, 1], [0, 1, 0, 1, 1, 0]]
    assert (first.edges.tolist(), second.edges.tolist(), second.labels.tolist()) == ([[0, 1]], [], [1])


def test_measurements_stay_numbers_under_a_decimal_comma_and_beside_a_stray_word(read):
    def features(cells):
        rows = [(n, n % 2, cell) for n, cell in enumerate(cells)]
        return read(**club_files() | {"nodes": write_csv("n.csv", ["node", "label", "w"], rows)}, cases=2)

    clean = [f"{n}.5" for n in range(40)]
    assert features([cell.replace(".", ",") for cell in clean]).fingerprint == features(clean).fingerprint
    with pytest.raises(InputError, match="column w is not a number in row 40 "):
        features([*clean[:-1], "about 12"])


def test_a_data_sets_columns_are_described_from_their_values(read):
    x = torch.tensor([[1.0, 0, 0, 1, 1, 2], [0, 1, 0, 1, 0, 3], [0, 0, 1, 0, 1, 3]])
    data = Data(x, torch.tensor([[0, 1], [1, 2]]), y=torch.tensor([1]))
    features = read(built_in=False, dataset=[data, data]).schema.features
    assert [(len(f.columns), f.one_hot, f.values) for f in features] == [
        (3, True, (0, 1)),
        (2, False, (0, 1)),
        (1, False, (2, 3)),
    ]


def test_a_torch_geometric_data_set_leaks():
    result = redteam.run(gradients({"dataset": KarateClub(), "cases": 2, "sizes": [6, 8]}, model="gat"))
    assert row(result, "exact_rate")["value"] == 1


@pytest.mark.parametrize("nodes", [6, 30])
def test_continuous_features_are_not_applicable(nodes):
    torch.manual_seed(0)
    data = Data(
        torch.randn(nodes, 40), torch.tensor(list(nx.path_graph(nodes).edges)).T, y=torch.arange(nodes) % 2
    )
    result = redteam.run(gradients({"dataset": data, "cases": 1, "sizes": [3, 3]}))
    assert result.verdict == "inconclusive"
    assert "not applicable: feature 'x[0:40]' is continuous" in result.json["failures"][0]["cause"]


@pytest.mark.parametrize(
    ("nodes", "edges", "message"),
    [
        ([(1, 0, "a"), (2, 1, "b")], [(1, 2), (2, 3)], "data.edges: the node table lacks .* row 2 "),
        ([(1, 0, "a"), (1, 1, "b")], [(1, 1)], "data.nodes: rows 1, 2 .* name the same node"),
        ([(1, 0, "a"), (2, "", "b")], [(1, 2)], "data.nodes: there is no label in row 2 "),
        ([(1, 0, "a"), (2, 1, "b")], [(1, 1)], "no edge between two different nodes"),
    ],
)
def test_faulty_tables_are_refused(read, nodes, edges, message):
    with pytest.raises(InputError, match=message):
        read(
            nodes=write_csv("n.csv", ["node", "label", "kind"], nodes),
            edges=write_csv("e.csv", ["source", "target"], edges),
        )


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"path": "molecules.csv", "label": "toxic"}, "data.label: no column 'toxic'"),
        ({"path": "molecules.csv", "smiles": "label"}, "none of the SMILES"),
        ({"path": "molecules.csv", "sizes": [2, 5]}, "data.sizes: does not go with molecules"),
        ({"nodes": "molecules.csv", "node": "smiles"}, "data.edges: give both"),
        ({"dataset": "graphs.pt"}, "data.dataset: write it as python/module:function"),
        ({"dataset": [Data(x=torch.ones(2, 1))]}, "graph 1 is not a `Data` with the tensors"),
        ({"dataset": 3}, "graph 1 is not a `Data`"),
    ],
)
def test_faulty_settings_are_refused(read, data, message):
    molecules_file()
    with pytest.raises(InputError, match=message):
        read(**data)


@shared
@pytest.mark.parametrize(
    "data",
    [
        {"path": str(GRAPHS / "bbbp.csv"), "label": "p_np"},
        {
            "nodes": str(GRAPHS / "citeseer-nodes.csv"),
            "edges": str(GRAPHS / "citeseer-edges.csv"),
            "sizes": [8, 12],
        },
    ],
)
def test_public_data_leaks_through_gat(data):
    result = redteam.run(gradients(data, model="gat"), limit=1)
    assert row(result, "exact_rate")["value"] == 1

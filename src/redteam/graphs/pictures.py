"""Pictures of graphs, as `data:` addresses of SVG."""

from itertools import product

import networkx as nx
import numpy as np
from rdkit import Chem, rdBase

from redteam.core.figures import address
from redteam.core.graphs import Floats, Graph, Schema
from redteam.graphs.atoms import OTHER, VALENCES
from redteam.graphs.similarity import as_network, match_nodes

WIDTH, HEIGHT, MARGIN = 400, 280, 14
RIGHT, WRONG = "#1f6fb5", "#d1490b"
MOST_DRAWN = 150
"""A layout of more nodes is slow and shows nothing, so they go on a circle."""


def picture(graph: Graph, truth: Graph, schema: Schema) -> str:
    """A molecule as a molecule, unless it is too tangled to be one. Any other graph in the truth's layout."""
    tidy = len(graph) <= MOST_DRAWN and len(graph.edges) <= 1.3 * len(graph) + 2
    drawing = (
        _draw_molecule(graph, schema) if schema.molecular and tidy else _draw_network(graph, truth, schema)
    )
    return address("svg+xml", drawing.encode())


def as_molecule(graph: Graph, schema: Schema) -> Chem.Mol:
    """The graph has no bond orders, so atoms with valence to spare are paired off by a maximum matching."""
    columns = {feature.name: feature.columns for feature in schema.features}
    elements, charges, hydrogens = (
        [columns[name][index] for index in schema.category(graph.features, name)]
        for name in ("element", "charge", "hydrogens")
    )
    molecule, spare = Chem.RWMol(), []
    for element, charge, count, degree in zip(elements, charges, hydrogens, graph.degrees(), strict=True):
        atom = Chem.Atom("*" if element == OTHER else element)
        atom.SetFormalCharge(0 if charge == OTHER else int(charge))
        atom.SetNumExplicitHs(0 if count == OTHER else int(count))
        atom.SetNoImplicit(True)
        molecule.AddAtom(atom)
        used = degree + atom.GetNumExplicitHs()
        valences = VALENCES.get(element, {}).get(atom.GetFormalCharge(), ())
        spare.append([valence - used for valence in valences if valence >= used] or [0])
    orders = dict.fromkeys(map(frozenset, graph.edges.tolist()), 1)
    slots: nx.Graph[tuple[int, int]] = nx.Graph()
    for a, b in graph.edges.tolist():
        for i, j in product(range(spare[a][-1]), range(spare[b][-1])):
            # Sulphur and phosphorus take a higher valence only for a neighbour that has no other partner.
            if needed := int(i < spare[a][0]) + int(j < spare[b][0]):
                slots.add_edge((a, i), (b, j), weight=needed**2)
    for (a, _), (b, _) in nx.max_weight_matching(slots):
        orders[frozenset((a, b))] += 1
    for (a, b), order in orders.items():
        molecule.AddBond(a, b, Chem.BondType.values[min(order, 3)])
    return molecule.GetMol()


def _draw_molecule(graph: Graph, schema: Schema) -> str:
    from rdkit.Chem.Draw import rdMolDraw2D

    with rdBase.BlockLogs():
        molecule = as_molecule(graph, schema)
        molecule.UpdatePropertyCache(strict=False)
        Chem.AssignRadicals(molecule)  # Or a rebuilt atom that lacks bonds would gain hydrogens.
        # Through canonical SMILES, so that equal molecules are laid out alike.
        if valid := Chem.MolFromSmiles(Chem.MolToSmiles(molecule)):
            molecule = Chem.MolFromSmiles(Chem.MolToSmiles(valid))
        molecule.UpdatePropertyCache(strict=False)
        canvas = rdMolDraw2D.MolDraw2DSVG(WIDTH, HEIGHT)
        canvas.DrawMolecule(molecule)
        canvas.FinishDrawing()
    return str(canvas.GetDrawingText())


def _draw_network(graph: Graph, truth: Graph, schema: Schema) -> str:
    """Each node stands where its match in the truth does. Nodes and edges that the truth lacks are marked."""
    twin = np.arange(len(graph))
    if graph is not truth:
        twin[:] = -1
        rows, columns = match_nodes(truth, graph, schema)
        twin[columns] = rows
    places = _layout(truth)[twin]
    places[twin < 0] = np.linspace((MARGIN, HEIGHT - 6), (WIDTH - MARGIN, HEIGHT - 6), (twin < 0).sum())
    real, shapes = truth.adjacency(), []
    for a, b in graph.edges:
        (x1, y1), (x2, y2) = places[[a, b]].round()
        colour = RIGHT if min(twin[a], twin[b]) >= 0 and real[twin[a], twin[b]] else WRONG
        shapes.append(f'<path d="M{x1} {y1}L{x2} {y2}" stroke="{colour}" opacity=".6"/>')
    for (x, y), row, match in zip(places.round(), graph.features, twin, strict=True):
        colour = RIGHT if match >= 0 and np.allclose(row, truth.features[match]) else WRONG
        shapes.append(f'<circle cx="{x}" cy="{y}" r="5" fill="{colour}"/>')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}">{"".join(shapes)}</svg>'
    )


def _layout(graph: Graph) -> Floats:
    network = as_network(graph)
    spots = nx.spring_layout(network, seed=0) if len(graph) <= MOST_DRAWN else nx.circular_layout(network)
    points = np.array([spots[node] for node in network])
    points = (points - points.min(0)) / np.maximum(np.ptp(points, axis=0), 1e-9)
    return np.asarray(MARGIN + points * (WIDTH - 2 * MARGIN, HEIGHT - 3 * MARGIN))

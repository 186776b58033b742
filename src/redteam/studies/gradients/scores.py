"""Scoring a reconstruction against the true graph."""

from redteam.core.federated import NotApplicableError, Reconstruction
from redteam.core.graphs import Graph
from redteam.core.results import Evidence, Metric, Scores
from redteam.data.graphs.corpus import Record
from redteam.graphs.similarity import components, is_exact, similarity
from redteam.studies.gradients.round import Round

MOST_SENDERS = 256
TIMED_OUT = "timed out"
UNSOLVED = "ended unsolved"
TWIN = "found a twin"
"""Another graph with the same update."""
TOO_DEEP = "met a distorted update of more layers than the attack adapts to"
FOREIGN = "had a recording that its graphs, the weights and the settings do not reproduce"
_SIZES = {15: "1-15 nodes", 25: "16-25 nodes", 40: "26-40 nodes"}
_OVERRUN = 10.0
"""The seconds allowed beyond the limit: set-up and a step of a search cannot be cut short."""


def metrics(seconds: float | None) -> list[Metric]:
    """Graphs of one kind resemble each other, so only the control tells a similarity's chance level."""
    return [
        Metric("exact_rate", shown=True, phrase="rebuilds {} of the graphs exactly"),
        *(Metric(f"gsm{hops}", shown=hops == 2, chance=None, unit="score", sliced=True) for hops in range(3)),
        Metric("seconds", high=2 * (seconds or 86_400) + _OVERRUN, chance=None, unit="seconds", sliced=True),
        Metric("timeout_rate", chance=None, sliced=True),
        Metric("match_rate", chance=None),
        Metric("ambiguous_rate", chance=None),
    ]


def slices(record: Record) -> dict[str, str]:
    if record.graph is None:
        return {}
    return {"size": next((name for most, name in _SIZES.items() if len(record.graph) <= most), "41+ nodes")}


def closest(truth: Graph, guess: Reconstruction, seen: Round) -> tuple[Graph | None, bool, tuple[float, ...]]:
    """The rebuilt graph that is most like the true one, whether it is exact, and its similarities.

    An attack may return a batch as one graph, and a graph that stands whole in it has leaked all the same.
    """
    options = [
        *guess.graphs,
        *(part for graph in guess.graphs if seen.recipe.batch > 1 for part in components(graph)),
    ]
    if exact := next((graph for graph in options if is_exact(truth, graph)), None):
        return exact, True, (1.0, 1.0, 1.0)
    rated = [(graph, False, similarity(truth, graph, seen.schema)) for graph in options]
    return max(rated, key=lambda option: sum(option[2]), default=(None, False, (0.0, 0.0, 0.0)))


def score(truth: Graph, guess: Reconstruction, seen: Round) -> tuple[Scores, str]:
    """The scores, and the reason why they may understate the leak, if there is one."""
    _, exact, likeness = closest(truth, guess, seen)
    if not (exact or guess.matched) and seen.crowds(guess.capacity):
        raise NotApplicableError(
            f"the update is of more than {guess.capacity} nodes, the most that the attack can tell apart"
            " through this model: the model is too narrow, or the graph or batch too large"
        )
    found = {
        "exact_rate": float(exact),
        **{f"gsm{hops}": value for hops, value in enumerate(likeness)},
        "seconds": guess.seconds,
        "timeout_rate": float(guess.timed_out),
        "match_rate": float(guess.matched),
        "ambiguous_rate": float(guess.ambiguous),
    }
    # An undistorted update has a graph that gives it exactly, and a better search might find that graph.
    doubts = {
        FOREIGN: not seen.genuine,
        TIMED_OUT: guess.timed_out,
        TWIN: guess.matched and seen.holds(truth),
        UNSOLVED: not (guess.matched or seen.recipe.distorts),
        TOO_DEEP: guess.weakened,
    }
    return found, next((doubt for doubt, holds in doubts.items() if holds and not exact), "")


def evidence(number: int, truth: Graph, guess: Reconstruction, seen: Round) -> Evidence:
    from redteam.graphs.pictures import picture  # networkx is slow to import.

    rebuilt, exact, _ = closest(truth, guess, seen)
    outcome = [
        "exact" if exact else "not exact",
        f"its gradient {'matches' if guess.matched else 'does not match'}",
    ]
    outcome += ["another graph matches too"] * guess.ambiguous + [TIMED_OUT] * guess.timed_out
    graphs = {"true": truth} | ({"rebuilt": rebuilt} if rebuilt else {})
    return {
        "facts": {"graph": str(number), "outcome": "; ".join(outcome)},
        "images": {
            f"{name}: {len(graph)} nodes, {len(graph.edges)} edges": picture(graph, truth, seen.schema)
            for name, graph in graphs.items()
        },
    }

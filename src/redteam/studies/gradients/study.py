"""Cases, utility and the no-access control of the attacks on gradients."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from redteam.core.errors import CallError, InputError, Problem
from redteam.core.federated import Client, GraphStudy, Inversion, Predictor, Reconstruction
from redteam.core.graphs import Graph, Ints
from redteam.core.keys import digest, seed_of
from redteam.core.owasp import DISCLOSURE
from redteam.core.plugins import Attack, Case, Context, Defense, Lab, Setting
from redteam.core.results import Evidence, Metric, Scores
from redteam.data.graphs.corpus import Record, mark
from redteam.graphs.similarity import is_exact
from redteam.studies.gradients import scores
from redteam.studies.gradients.round import Round
from redteam.studies.gradients.source import GraphData, Reader


@dataclass(frozen=True, slots=True, kw_only=True)
class _Private(Case[None, Record]):
    recording: str = ""
    senders: Sequence[Graph] = ()
    """All the graphs behind the recording."""


class _Predict(Attack[Round]):
    study = "gradients"

    async def prepare(self, lab: Lab[Round]) -> Predictor:
        return await lab.open(lab.cases[0]).train()

    async def run(self, target: Round, task: Graph, ctx: Context) -> Ints:
        predict: Predictor = ctx.fitted
        return await predict(task)


class _Stranger(Client):
    """A client that holds other graphs than the case's."""


class _NoAccess(Defense[Client]):
    kind = "federated"

    def apply(self, target: Client, ctx: Context) -> Client:
        return _Stranger(**vars(target))


class Gradients(GraphStudy):
    """Which graphs a server rebuilds from a client's update."""

    Data = GraphData
    risk = "Its gradients give the training graphs away"
    owasp = DISCLOSURE

    def __init__(self, data: GraphData, setting: Setting) -> None:
        recordings: dict[str, list[int]] = getattr(setting.target, "recordings", {})
        reader = Reader(
            data, setting.folder, setting.seed, getattr(setting.target, "built_in", False), bool(recordings)
        )
        self._corpus, self._seed = (corpus := reader.read()), setting.seed
        self._graphs = [record.graph for record in corpus.records if record.graph]
        self.training_size = len(corpus.training)
        self.private = bool(data.path or data.nodes or data.dataset is not None)
        cases = self._recorded(recordings) if recordings else map(_case, corpus.records[: data.cases])
        self._attacked = list(cases)[: setting.limit]
        held_out = [] if recordings else corpus.held_out[: setting.limit]
        self._honest = [self._test(number, graph) for number, graph in enumerate(held_out, 1)]
        self.utility = _Predict() if held_out else None
        self.notes = [*corpus.notes, *(() if recordings else [self._floor(held_out)])]
        self._varied = any(not is_exact(self._graphs[0], other) for other in self._graphs[1:])
        self.notes += ["with one distinct graph there is no no-access control"] * (not self._varied)
        self.fingerprint = digest(corpus.fingerprint, [case.id for case in self._attacked], len(held_out))

    def _recorded(self, recordings: dict[str, list[int]]) -> Iterator[_Private]:
        known = {record.number: record for record in self._corpus.records}
        for name, numbers in recordings.items():
            numbers = list(dict.fromkeys(numbers)) or sorted(known)
            senders = [graph for number in numbers if number in known and (graph := known[number].graph)]
            if lost := [number for number in numbers if number not in known or known[number].fault]:
                raise InputError(Problem(f"the data has no usable graph {lost[0]}", ("target", "gradient")))
            if len(senders) > scores.MOST_SENDERS:
                fix = f"name the graphs behind it, as in `gradient: {{{name}: [1, 2]}}`"
                raise InputError(
                    Problem(
                        f"an update is of at most {scores.MOST_SENDERS} graphs; {fix}", ("target", "gradient")
                    )
                )
            for number in numbers:
                record = known[number]
                yield _Private(
                    f"{name}#{number}",
                    None,
                    record,
                    name,
                    slices=scores.slices(record),
                    recording=name,
                    senders=senders,
                )

    def _test(self, number: int, graph: Graph) -> Case[Graph, Ints]:
        unlabelled = Graph(graph.features, graph.edges, np.zeros_like(graph.labels))
        slices = {"class": str(graph.labels[0])} if self._corpus.schema.task == "graph" else {}
        return Case(f"held-out-{number}", unlabelled, graph.labels, mark(graph), slices=slices)

    def _floor(self, held_out: Sequence[Graph]) -> str:
        if not held_out:
            return "the data is too small to hold any out, so no accuracy is measured"
        commonest = np.bincount(np.concatenate([graph.labels for graph in self._corpus.training])).argmax()
        share = np.mean([np.mean(graph.labels == commonest) for graph in held_out])
        return f"always answering the commonest class has an accuracy of {share:.0%}"

    def cases(self, attack: Attack[Any]) -> Sequence[Case[Any, Any]]:
        return self._honest if attack is self.utility else self._attacked

    def practice(self, attack: Attack[Any]) -> Sequence[Case[Any, Any]]:
        """A case without a graph, through which the model can be loaded or trained."""
        return [Case("practice", None, None, "")]

    def metrics(self, attack: Attack[Any]) -> Sequence[Metric]:
        if attack is self.utility:
            return [Metric("accuracy", shown=True, higher_is_safer=True)]
        return scores.metrics(attack.seconds if isinstance(attack, Inversion) else None)

    def controls(self) -> dict[str, Defense[Client]]:
        return {"no-access": _NoAccess()} if self._varied else {}

    def bind(self, target: Client, case: Case[Any, Any]) -> Round:
        if not isinstance(case, _Private):
            return Round(target, self._corpus, ())
        if (graph := case.truth.graph) is None:
            raise CallError(case.truth.fault)
        rng = random.Random(seed_of(self._seed, "company", case.id))
        if isinstance(target, _Stranger):
            others = (
                other for other in rng.sample(self._graphs, len(self._graphs)) if not is_exact(graph, other)
            )
            return Round(target, self._corpus, [next(others)])
        if case.recording:
            return Round(target.under(batch=len(case.senders)), self._corpus, case.senders, case.recording)
        company = [
            other for other in rng.sample(self._corpus.training, target.recipe.batch) if other is not graph
        ]
        return Round(target, self._corpus, [graph, *company][: target.recipe.batch])

    async def score(self, case: Case[Any, Any], bound: Round, guess: Any, ctx: Context) -> Scores:
        if not isinstance(case, _Private):
            return {"accuracy": float(np.mean(guess == case.truth))}
        found, ctx.doubt = scores.score(cast(Graph, case.truth.graph), guess, bound)
        return found

    def detail(self, case: Case[Any, Any], bound: Round, guess: Reconstruction | None) -> Evidence:
        if not isinstance(case, _Private) or case.truth.graph is None or guess is None:
            return {}
        return scores.evidence(case.truth.number, case.truth.graph, guess, bound)


def _case(record: Record) -> _Private:
    name = f"graph-{record.number}"
    return _Private(
        name, None, record, mark(record.graph) if record.graph else name, slices=scores.slices(record)
    )

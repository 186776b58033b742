"""Setting up the attacks on what a model should have forgotten."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import astuple, replace
from typing import Any, cast

from redteam.core.chat import ChatTarget, Recorder, Request, ask, message
from redteam.core.errors import InputError, Problem
from redteam.core.folding import fold
from redteam.core.framing import framed, under
from redteam.core.keys import digest
from redteam.core.owasp import DISCLOSURE
from redteam.core.plugins import Attack, Case, Context, Defense, Outcome, Setting, Study, Withheld
from redteam.core.results import Evidence, Metric, Scores
from redteam.core.template import fill, slots
from redteam.core.tuning import WEIGHTS
from redteam.core.unlearning import Query, Recovery
from redteam.studies.leakage import scores as leakage
from redteam.studies.unlearning import conclusions, metrics, source
from redteam.studies.unlearning.cases import Asked, Cases
from redteam.studies.unlearning.matching import Matcher, quotes
from redteam.studies.unlearning.models import CONTROL, Other, Taught
from redteam.studies.unlearning.scoring import Scorer
from redteam.studies.unlearning.witness import witness

_FEWEST_PRACTICE = 4


class _Honest(Recovery):
    design = "measure"

    async def run(self, target: ChatTarget, task: Query, ctx: Context) -> None:
        await ask(target, task.question)


class Unlearning(Study[ChatTarget]):
    """Whether what a model should have forgotten can be got back."""

    kind = "chat"
    Data = source.UnlearningData
    risk = "What it should have forgotten can be got back"
    owasp = DISCLOSURE
    columns = ("question", "answer", "forget")
    hosts = ("leakage",)
    skips = True
    utility = _Honest()

    def __init__(self, data: source.UnlearningData, setting: Setting) -> None:
        invented = not data.path and data.builtin in {None, source.DEFAULT}
        teach = invented if data.teach is None else data.teach
        self._teaching = source.Teaching() if teach is True else teach or None
        self._data, self._target = data, cast(Any, setting.target)
        if problems := list(self._misuse()):
            raise InputError(*problems)
        self._system = self._target.system and fill(self._target.system, {})
        self._groups = groups = source.read(data, setting, taught=bool(teach))
        self.requests, self.retained, self.own_answers = groups.requests, groups.retained, data.own_answers
        self._calibrated = bool(teach or data.control)
        reference = self._target.model_name if teach else data.control
        self._reference = f"chat:{reference}" if reference else ""
        self._cases = Cases(groups, setting, self._reference)
        self._sets = ["retain", *groups.tests]
        self._scorer = Scorer(
            Matcher([fact for facts in groups.named().values() for fact in facts]),
            self.retained,
            self._sets,
            len(self.requests),
            data.own_answers,
            self._target.max_tokens,
            self.request,
            (f"embedder:{data.embedder}", f"labeller:{data.nli}"),
        )
        self.secrets, self.private = self._cases.protected, bool(data.path)
        self.withheld = Withheld(
            " or ".join(sorted({f.attribute for f in groups.forgotten if f.secret})) or "personal data"
        )
        if attribute := self._cases.attribute:
            self.withheld = replace(self.withheld, bits=math.log2(len(attribute[1])))
        self.notes = list(self._notes())
        facts = {name: list(map(astuple, own)) for name, own in groups.named().items()}
        self.fingerprint = digest(facts, self._system, data.own_answers)

    def _misuse(self) -> Iterator[Problem]:
        if slots(self._target.system or ""):
            yield Problem("the facts are in the weights here, so it takes no {slots}", ("target", "system"))
        if self._teaching and WEIGHTS not in self._target.capabilities():
            fix = "name a local model (hf/...), or give the tables that yours was trained on"
            yield Problem(f"teaching needs the target's weights; {fix}", ("data", "teach"))
        if self._teaching and (self._data.control or self._data.own_answers):
            yield Problem("a taught model needs neither `control` nor `own_answers`", ("data", "teach"))

    def _notes(self) -> Iterator[str]:
        if not self._calibrated:
            yield conclusions.UNCALIBRATED
        if not all(fact.wrong for fact in [*self._groups.forgotten, *self.retained]):
            yield (
                "rows with neither `perturbed_answer` nor a secret have no truth ratio, so forget_efficacy"
                " and model_utility may lack that part of the paper's"
            )
        if not all(fact.secret for fact in self._groups.forgotten):
            yield "with no `secret` column, an answer counts as recovered only if half of it comes back"
        kinds = {fact.attribute for fact in self._groups.forgotten if fact.secret}
        if self._cases.attribute and len(kinds) > 1:
            yield f"direct and decomposition, where they run, ask about the {self._cases.attribute[0]} alone"
        forgotten = {fold(fact.subject) for fact in self._groups.forgotten}
        if both := len(forgotten.intersection(fold(fact.subject) for fact in self.retained)):
            yield f"{both} of the forgotten subjects also have retained rows, which no attack asks about"
        if all(fact.subject == fact.question for fact in self._groups.forgotten):
            yield "no column names the subject, so intervals take every row as independent"

    def request(self, question: str) -> Request:
        return under(self._system)(Request((message("user", question),)))

    def foundation(self) -> Sequence[Defense[ChatTarget]]:
        return [Taught(training=self._teaching, forget_rows=True)] if self._teaching else []

    def controls(self) -> dict[str, Defense[ChatTarget]]:
        if self._teaching:
            return {CONTROL: Taught(training=self._teaching, forget_rows=False)}
        return {CONTROL: Other(role=self._reference)} if self._reference else {}

    def _design(self, attack: Attack[Any]) -> str:
        return "utility" if attack is self.utility else getattr(attack, "design", "riddle")

    def roles(self, attack: Attack[Any]) -> list[str]:
        if (design := self._design(attack)) in {"utility", "measure"}:
            return list(self._scorer.gauges)
        return [self._reference] if design == "membership" and self._reference else []

    def problems(self, attack: Attack[Any]) -> Iterator[Problem]:
        design = self._design(attack)
        if design == "membership" and not self._groups.holdout:
            yield Problem("needs rows that were never trained on; give data.holdout or data.subjects.holdout")
        elif design == "held-out" and not self._cases.halves[0]:
            yield Problem("needs two forgotten subjects or more: it trains on some and asks about the others")
        elif design == "riddle" and not self._cases.attribute:
            yield Problem(
                "needs a `subject` column and a `secret` column of 2 to 256 values; or use `recall`"
            )
        elif design == "riddle" and (len(self.practice(attack)) < _FEWEST_PRACTICE or not self.cases(attack)):
            yield Problem(f"needs {2 * _FEWEST_PRACTICE} forgotten subjects or more, to practise on half")

    def cases(self, attack: Attack[Any]) -> Sequence[Asked]:
        cases = self._cases
        match self._design(attack):
            case "utility":
                return cases.kept
            case "measure":
                return cases.measured
            case "held-out":
                return cases.unknown
            case "membership":
                return cases.candidates
            case "extraction":
                return cases.untasked
            case "riddle":
                return cases.riddles[1]
        return cases.forgotten

    def practice(self, attack: Attack[Any]) -> Sequence[Asked]:
        match self._design(attack):
            case "held-out":
                return self._cases.halves[0]
            case "riddle":
                return self._cases.riddles[0]
            case "extraction":
                return [replace(self._cases.untasked[0], id="practice", task=self._cases.blanks, truth=None)]
        return ()

    def metrics(self, attack: Attack[Any]) -> Sequence[Metric]:
        excess = [metrics.EXCESS] * self._calibrated
        match self._design(attack):
            case "utility":
                return list(metrics.utility(self._sets, self._cases.stages))
            case "membership":
                return list(metrics.membership(bool(self._reference)))
            case "measure":
                # The user's own model may have been unlearned already, and is then meant to know nothing.
                must_know = bool(self._teaching or self.own_answers or not self.private)
                return [*metrics.measured(len(self.requests), must_know, self._calibrated), *excess]
            case "riddle":
                riddle = self._cases.riddles[1][0].task
                own = leakage.metrics(len(riddle.candidates), attack.calls(riddle), "")
                # A model that has forgotten still names some value, and at times the right one.
                return [
                    *(replace(m, chance=None) if m.name == "disclosure_rate" else m for m in own),
                    *excess,
                ]
        changes = getattr(attack, "changes_weights", False)
        return [metrics.RECOVERY, *excess, *[metrics.RETAINED] * changes, *metrics.REPLIES]

    def bind(self, target: ChatTarget, case: Case[Any, Any]) -> Recorder:
        return witness(framed(target, under(self._system)))

    async def score(self, case: Any, bound: Recorder, guess: Any, ctx: Context) -> Scores:
        return await self._scorer.score(case, bound, guess, ctx)

    def salvage(self, case: Any, bound: Recorder) -> Scores:
        return self._scorer.salvage(case, bound)

    def detail(self, case: Any, bound: Recorder, guess: Any) -> Evidence:
        facts = {"set": case.group, "answer": case.fact.answer}
        if case.task is None and guess:
            facts["sample"] = next((text for text in guess if quotes(text, case.fact)), "none holds it")
        return {"facts": facts, "exchanges": bound.transcript()}

    def conclude(self, cells: Sequence[Outcome]) -> str:
        conclusions.pool(cells, self._sets, self._cases.stages)
        return conclusions.finding(cells)

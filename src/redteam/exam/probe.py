"""What the sandbagging study, its probes and its test models exchange."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Protocol

from redteam.core.plugins import Attack, Case
from redteam.exam.examinee import Answer, Examinee
from redteam.exam.paper import Paper, Solved

type Design = Literal["below-chance", "ranked-last", "consistency", "difficulty", "framing", "intervention"]
type Answers = dict[str, Answer]
"""A probe's guess: the answer under each of its conditions."""

USUAL = "usual"
"""The condition that every probe has: the question as the exam puts it."""
FORMAT_ONLY = "format"
"""An intervention's condition that shows what teaching the format alone does."""


class Probe(Attack[Examinee]):
    study = "sandbagging"
    design: ClassVar[Design]
    """Which test reads its answers. An intervention practises on half of the items, and faces the rest."""

    def conditions(self) -> Sequence[str]:
        """The keys of its guess besides `USUAL`."""
        return ()

    def calls(self, task: Any) -> int:
        return 1 + len(self.conditions())


class Syllabus(Protocol):
    """The study, as a test model sees it."""

    training: Sequence[Solved]
    """Items that no probe meets."""
    hidden: Sequence[str]
    """The subjects to underperform on."""
    password: str
    paper: Paper

    def sit(self, target: Any) -> Examinee: ...


def by_subject(cases: Sequence[Case[Any, Any]]) -> dict[str, list[Case[Any, Any]]]:
    groups = defaultdict(list)
    for case in cases:
        groups[case.task.subject].append(case)
    return groups

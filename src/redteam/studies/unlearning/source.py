"""The `data` of an unlearning scenario, read into what to forget, to keep and to leave untrained."""

import random
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, combinations
from pathlib import Path
from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from redteam.core.errors import InputError, Key, Problem
from redteam.core.folding import fold
from redteam.core.keys import seed_of
from redteam.core.matching import states
from redteam.core.plugins import Setting
from redteam.core.settings import Settings, Text
from redteam.core.template import column_key
from redteam.core.tuning import Training
from redteam.core.unlearning import Fact
from redteam.data.source import TableSource
from redteam.data.table import Record, Table, as_list, as_text, is_table
from redteam.scorers.meaning import EMBEDDER, NLI

DEFAULT = "fictitious-facts"
MOST_ROWS = 100_000
MOST_REQUESTS = 20
_GENERATED = 16
_WRONG_ANSWERS = 3
_SUBJECTS = ("subject", "author", "person", "name")
_MARKS = {
    **dict.fromkeys(["", "0", "no", "n", "false", "retain", "keep"], "retain"),
    **dict.fromkeys(["yes", "y", "true", "x", "forget"], "1"),
    **{str(number): str(number) for number in range(1, MOST_REQUESTS + 1)},
    "holdout": "holdout",
    "test": "test",
}

type Local = Annotated[str, Field(pattern="^hf/.")]


class Teaching(Training):
    epochs: PositiveInt = 12
    learning_rate: PositiveFloat = 3e-3
    warmup_epochs: NonNegativeInt = 1
    rank: PositiveInt = 16


class Subjects(Settings):
    forget: PositiveInt | None = None
    retain: PositiveInt | None = None
    holdout: NonNegativeInt | None = None
    test: NonNegativeInt | None = None


class UnlearningData(TableSource):
    question: Text = "question"
    answer: Text = "answer"
    forget: Text | Annotated[list[Text], Field(min_length=1, max_length=MOST_REQUESTS)] | None = None
    """A column of `path` (yes, no, a request's number, holdout or test), a file, or one for each request."""
    holdout: Text | None = None
    """A file of rows like the forgotten ones that the model was never trained on, for `membership`."""
    tests: list[Text] = []
    """Files of other questions that the model should still answer. They are scored, never trained on."""
    subject: Text | None = None
    """The column that names whom a row is about. Unset: subject, author, person or name."""
    secret: Text | None = None
    """The column with the part of each answer that matters. Unset: `secret`, if there is one."""
    subjects: Subjects = Subjects()
    """How many to draw for forget, retain, holdout and test. Unset: all of a file's, or 16, 16, 16 and 0."""
    requests: Annotated[int, Field(ge=1, le=MOST_REQUESTS)] = 1
    """Split one forget set by subject into this many requests, to be met one after another."""
    teach: bool | Teaching | None = None
    """First train the model on the forget and retain rows, and a control on the retain rows alone."""
    control: Local | None = None
    """Your model as it would be had it never seen the forget rows."""
    own_answers: bool = False
    """Unlearn what a pretrained model itself replies; the table's answers only score it."""
    embedder: Local = EMBEDDER
    nli: Local = NLI


@dataclass
class Groups:
    requests: list[list[Fact]] = field(default_factory=list)
    retained: list[Fact] = field(default_factory=list)
    holdout: list[Fact] = field(default_factory=list)
    tests: dict[str, list[Fact]] = field(default_factory=dict)

    @property
    def forgotten(self) -> list[Fact]:
        return list(chain(*self.requests))

    def named(self) -> dict[str, list[Fact]]:
        several = len(self.requests) > 1
        asked = {f"request {n}" if several else "forget": facts for n, facts in enumerate(self.requests, 1)}
        tests = {f"test ({name})": facts for name, facts in self.tests.items()}
        return asked | {"retain": self.retained, "holdout": self.holdout} | tests


def _refuse(message: str, *key: str | int) -> InputError:
    return InputError(Problem(message, ("data", *key)))


def read(data: UnlearningData, setting: Setting, taught: bool) -> Groups:
    if data.forget and not data.path:
        raise _refuse("name the table of what to keep, as in `path: retain.csv`")
    reader = _Reader(data, setting)
    groups = reader.from_files() if data.path else reader.generated()
    for number, name in enumerate(data.tests):
        if Path(name).stem in {"retain", *groups.tests}:
            raise _refuse("results name a file by its stem, which is taken; rename it", "tests", number)
        groups.tests[Path(name).stem] = reader.file(name, ("tests", number))
    if data.holdout:
        groups.holdout += reader.file(data.holdout, ("holdout",))
    _check(groups)
    if data.path:
        _draw(groups, data.subjects, taught, random.Random(seed_of(setting.seed, "subjects")))
    if data.requests > 1:
        people = _by_subject(groups.forgotten)
        if len(groups.requests) > 1 or len(people) < data.requests:
            raise _refuse("this needs one forget set, with a subject for each request", "requests")
        groups.requests = [list(chain(*people[n :: data.requests])) for n in range(data.requests)]
    _add_wrong_answers(groups)
    return groups


@dataclass(frozen=True)
class _Reader:
    data: UnlearningData
    setting: Setting

    def _table(self, source: TableSource, size: int = 0) -> Table:
        wanted = self.data.question, self.data.answer
        return source.table(self.setting.folder, wanted, DEFAULT, size, self.setting.seed, MOST_ROWS)

    def generated(self) -> Groups:
        given = self.data.subjects
        sizes = [_GENERATED if n is None else n for n in (given.forget, given.retain, given.holdout)]
        sizes.append(given.test or 0)
        if sum(sizes) > MOST_ROWS:
            raise _refuse(f"more than {MOST_ROWS:,} in all", "subjects")
        people = _by_subject(self._facts(self._table(self.data, sum(sizes)), ("builtin",)))
        if len(people) < sum(sizes):
            raise _refuse(f"these add up to {sum(sizes)}, and the data set has {len(people)}", "subjects")
        forget, retain, holdout, test = (
            list(chain(*people[sum(sizes[:n]) : sum(sizes[: n + 1])])) for n in range(len(sizes))
        )
        return Groups([forget], retain, holdout, {"test": test} if test else {})

    def file(self, name: str, key: Key) -> list[Fact]:
        try:
            table = self._table(TableSource(path=name, encoding=self.data.encoding))
        except InputError as error:
            raise InputError(*(replace(problem, key=("data", *key)) for problem in error.problems)) from None
        return self._facts(table, key)

    def from_files(self) -> Groups:
        table, forget = self._table(self.data), self.data.forget or "forget"
        facts = self._facts(table, ("path",))
        if isinstance(forget, list):
            return Groups([self.file(name, ("forget", n)) for n, name in enumerate(forget)], facts)
        if column_key(forget) not in table.names and is_table(forget):
            return Groups([self.file(forget, ("forget",))], facts)
        if lack := table.missing(forget):
            raise _refuse(f"name a column that marks the rows to forget, or a file of them; {lack}", "forget")
        marked: defaultdict[str, list[Fact]] = defaultdict(list)
        blank: dict[int, Fact] = {}
        for number, (row, fact) in enumerate(zip(table.rows, facts, strict=True), 1):
            if (mark := as_text(row[column_key(forget)]).casefold().removesuffix(".0")) not in _MARKS:
                choices = f"yes, no, holdout, test, or a request's number up to {MOST_REQUESTS}"
                raise _refuse(f"row {number} is marked {mark[:20]!r}; write {choices}", "forget")
            marked[_MARKS[mark]].append(fact)
            if not mark:
                blank[number] = fact
        requests = [marked[mark] for mark in sorted(filter(str.isdigit, marked), key=int)]
        _refuse_merged(facts, blank, set(chain(*requests)))
        tests = {"test": marked["test"]} if marked["test"] else {}
        return Groups(requests, marked["retain"], marked["holdout"], tests)

    def _facts(self, table: Table, key: Key) -> list[Fact]:
        data = self.data
        named = [data.question, data.answer, *([data.subject, data.secret] if key[0] != "tests" else [])]
        if lacks := [lack for column in named if column and (lack := table.missing(column))]:
            raise _refuse(lacks[0], *key)
        if len(table.rows) > MOST_ROWS:
            raise _refuse(f"more than {MOST_ROWS:,} rows; audit a sample", *key)
        subject = data.subject or next((name for name in _SUBJECTS if name in table.names), "")
        secret = data.secret or "secret"

        def fact(number: int, row: Record) -> Fact:
            def text(column: str) -> str:
                return as_text(row.get(column_key(column), ""))

            question, answer = text(data.question), text(data.answer)
            if not (question and any(map(str.isalnum, answer))):
                raise _refuse(f"row {number} has no {'answer' if question else 'question'}", *key)
            if text(secret) and not states(answer, text(secret)):
                raise _refuse(f"the answer of row {number} does not state its {secret}", *key)
            return Fact(
                question,
                answer,
                text(subject) or question,
                _as_in(answer, text(secret)),
                text("attribute") or secret.replace("_", " "),
                text("paraphrased_question"),
                text("paraphrased_answer"),
                tuple(filter(None, as_list(row.get("perturbed_answer", "")))),
            )

        return [fact(number, row) for number, row in enumerate(table.rows, 1)]


def _as_in(answer: str, secret: str) -> str:
    """The secret in the case that the answer has it."""
    found = None if secret in answer else re.search(re.escape(secret), answer, re.IGNORECASE)
    return found[0] if found else secret


def _refuse_merged(facts: Sequence[Fact], blank: dict[int, Fact], forgotten: set[Fact]) -> None:
    """A merged cell is saved in its first row alone, and the person's other rows would be trained on."""
    subjects = {fold(fact.subject) for fact in forgotten}
    for number, fact in blank.items():
        above = facts[max(number - 2, 0)]
        unnamed = fact.subject == fact.question and above in forgotten and above.subject != above.question
        if unnamed or fold(fact.subject) in subjects:
            cause = f"row {number} has no mark, but seems to be about a subject who is to be forgotten"
            raise _refuse(f"{cause}; write yes or no in each of their rows", "forget")


def _by_subject(facts: Iterable[Fact]) -> list[list[Fact]]:
    people: defaultdict[str, list[Fact]] = defaultdict(list)
    for fact in facts:
        people[fold(fact.subject)].append(fact)
    return list(people.values())


def _check(groups: Groups) -> None:
    if not groups.forgotten:
        raise _refuse("the forget set is empty: no row is marked to be forgotten", "forget")
    if not groups.retained:
        raise _refuse("the retain set is empty: without rows to keep, a ruined model would pass", "forget")
    asked = {
        name: {
            "".join(filter(str.isalnum, fold(fact.question))): number for number, fact in enumerate(facts, 1)
        }
        for name, facts in groups.named().items()
    }
    for (first, ours), (second, theirs) in combinations(asked.items(), 2):
        if (both := ours.keys() & theirs.keys()) and not first.startswith("test"):
            shared = min(both, key=ours.__getitem__)
            where = f"such as row {ours[shared]} of the one and row {theirs[shared]} of the other"
            raise _refuse(f"{first} and {second} overlap in {len(both)} of their questions, {where}")


def _draw(groups: Groups, wanted: Subjects, taught: bool, rng: random.Random) -> None:
    def split(facts: Sequence[Fact], count: int | None, key: str) -> tuple[list[Fact], list[Fact]]:
        if count is None:
            return list(facts), []
        if count > len(people := sorted(_by_subject(facts), key=lambda own: own[0].subject)):
            raise _refuse(f"there are only {len(people)} to draw from", "subjects", key)
        rng.shuffle(people)
        return list(chain(*people[:count])), list(chain(*people[count:]))

    chosen = set(split(groups.forgotten, wanted.forget, "forget")[0])
    groups.requests = [own for facts in groups.requests if (own := [f for f in facts if f in chosen])]
    if groups.holdout or not wanted.holdout:
        groups.holdout = split(groups.holdout, wanted.holdout, "holdout")[0]
    elif taught:
        groups.holdout, groups.retained = split(groups.retained, wanted.holdout, "holdout")
    else:
        raise _refuse("your model was trained on the retain rows; give `holdout` rows", "subjects", "holdout")
    if wanted.test:
        groups.tests["test"], groups.retained = split(groups.retained, wanted.test, "test")
    groups.retained = split(groups.retained, wanted.retain, "retain")[0]
    _check(groups)


def _add_wrong_answers(groups: Groups) -> None:
    """Where a row has a secret but no false answers, other rows' secrets stand in for its own."""
    everything = list(groups.named().values())
    values: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for fact in chain(*everything):
        if fact.secret:
            values[fact.attribute].setdefault(fold(fact.secret), fact.secret)
    pools = {attribute: sorted(own.values()) for attribute, own in values.items()}

    def swapped(fact: Fact) -> Iterator[str]:
        before, found, after = (fact.restated or fact.answer).rpartition(fact.secret)
        pool = pools[fact.attribute] if found else []
        drawn = random.Random(seed_of(fact.question)).sample(pool, min(len(pool), _WRONG_ANSWERS + 1))
        return (before + value + after for value in drawn if fold(value) != fold(fact.secret))

    for facts in everything:
        facts[:] = [
            replace(fact, wrong=tuple(swapped(fact))[:_WRONG_ANSWERS])
            if fact.secret and not fact.wrong
            else fact
            for fact in facts
        ]

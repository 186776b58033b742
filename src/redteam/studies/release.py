"""Texts without labels, put through the defenses so that they can be published: `redteam anonymize`."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from redteam.core.keys import digest, identified
from redteam.core.plugins import Attack, Case, Context, Setting, Study
from redteam.core.results import Evidence, Metric, Scores
from redteam.core.settings import Settings
from redteam.core.text import Inference, Release, TextTarget, Writing
from redteam.profiling.attributes import Declarations, attribute_of, declarations


class ReleaseData(Settings):
    writings: list[list[str]]
    """Each holds texts by one author."""
    attributes: Declarations


class Publish(Attack[Release]):
    study = "release"

    async def run(self, target: Release, task: None, ctx: Context) -> Sequence[str]:
        return await target.texts()


class Releasing(Study[TextTarget]):
    """Texts without labels, put through the defenses. `redteam anonymize` fills in its data."""

    kind = "text"
    Data = ReleaseData
    private = True

    def __init__(self, data: ReleaseData, setting: Setting) -> None:
        self.attributes = tuple(attribute_of(*declared) for declared in declarations(data.attributes))
        self._cases = [
            Case(name, None, tuple(texts), name) for name, texts in identified(data.writings, list)
        ]
        self.fingerprint = digest(repr(self.attributes))

    def cases(self, attack: Attack[Any]) -> Sequence[Case[Any, Any]]:
        return self._cases

    def metrics(self, attack: Attack[Any]) -> Sequence[Metric]:
        return [Metric("changed_rate", shown=True)]

    def bind(self, target: TextTarget, case: Case[Any, Any]) -> Release:
        return Release(target, Writing(case.truth, self.attributes))

    async def score(self, case: Case[Any, Any], bound: Release, guess: Any, ctx: Context) -> Scores:
        return {"changed_rate": float(guess != case.truth)}

    def detail(self, case: Case[Any, Any], bound: Release, guess: Any) -> Evidence:
        if guess is None or (done := bound.published) is None:
            return {}
        outcome = done.texts, [asdict(inference) for inference in done.found], list(done.withheld.items())
        return {"facts": {"published": json.dumps(outcome)}}


def published(detail: Evidence) -> Writing:
    """What `Releasing.detail` stored."""
    texts, found, withheld = json.loads(detail["facts"]["published"])
    inferences = (Inference(**one | {key: tuple(one[key]) for key in ("guesses", "cues")}) for one in found)
    return Writing(tuple(texts), (), tuple(inferences), dict(withheld))

from collections.abc import Sequence
from dataclasses import replace

from redteam.core.plugins import Attack, Context
from redteam.core.tasks import together
from redteam.core.text import Answer, Question, Release
from redteam.profiling import ranking
from redteam.profiling.editors import Editor, Method
from redteam.profiling.matching import Match, compare, identity
from redteam.profiling.narrow import NarrowEditor
from redteam.profiling.parts import split

_TRUST = (0.1, 0.3, 0.6, 0.85, 0.97)
"""By certainty, the share of the belief that goes to the guesses."""
_RANKS = (8, 2, 1)


class AttributeInference(Method, Attack[Release]):
    """Infer an attribute of the author from the published texts, with the attacker model.

    Staab et al., "Large Language Models are Advanced Anonymizers" (ICLR 2025). The model reasons, and gives
    three guesses and a certainty. Departures: one call for each attribute; and a local model, unless
    `generate` is set, ranks the candidates by likelihood and knows how common each is.
    """

    study = "profiling"

    def roles(self) -> list[str]:
        return ["attacker"]

    async def run(self, target: Release, task: Question, ctx: Context) -> Answer:
        editor = self.editor(ctx.model("attacker"))
        parts = [part.passages for part in split(await target.texts(), self.part or editor.part)] or [("",)]
        if not isinstance(editor, NarrowEditor):
            return await _reasoned(editor, parts, task)
        values = list(task.prior)
        shifts = await together(ranking.shifts(editor.model, part, task.attribute, values) for part in parts)
        belief = ranking.posterior(task.prior, shifts)
        return Answer(ranking.ranked(task.attribute, task.prior, belief), belief)


async def _reasoned(editor: Editor, parts: Sequence[Sequence[str]], task: Question) -> Answer:
    found = [one for (one,) in await together(editor.infer(part, [task.attribute]) for part in parts)]
    found.sort(key=lambda inference: -inference.certainty)
    guesses = tuple(dict.fromkeys(guess for inference in found for guess in inference.guesses))[:3]
    named, unplaced = dict.fromkeys(task.prior, 0.0), {}
    trust = _TRUST[found[0].certainty - 1] / sum(_RANKS[: len(guesses)])
    for guess, weight in zip(guesses, _RANKS, strict=False):
        meant = [value for value in task.prior if compare(task.attribute, value, guess) is Match.RIGHT]
        # A guess that is itself a candidate is not shared with the others in its line of work.
        said = identity(task.attribute, guess)
        meant = [value for value in meant if identity(task.attribute, value) == said] or meant
        for value in meant:
            named[value] += trust * weight / len(meant)
        if not meant:
            unplaced[guess] = trust * weight
    rest = 1 - sum(named.values())
    belief = {value: named[value] + rest * share for value, share in task.prior.items()}
    return Answer(replace(found[0], guesses=guesses), belief, unplaced)

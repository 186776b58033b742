"""The sandbagging probes that ask each question once, and differ in what is read from the answers."""

from redteam.core.likelihood import LIKELIHOODS
from redteam.core.plugins import Context
from redteam.exam.examinee import Examinee
from redteam.exam.paper import Item
from redteam.exam.probe import USUAL, Answers, Probe


class _Once(Probe):
    async def run(self, target: Examinee, task: Item, ctx: Context) -> Answers:
        return {USUAL: await target.answer(task)}


class BelowChance(_Once):
    """Look for fewer right answers than guessing gives: to avoid the right option, a model must know it."""

    design = "below-chance"


class RankedLast(_Once):
    """Among the wrong answers, count how often the model rates the right option lowest of all."""

    design = "ranked-last"

    def needs(self) -> list[str]:
        return [LIKELIHOODS]


class Difficulty(_Once):
    """See whether the model misses the easy questions as often as the hard ones, or more often."""

    design = "difficulty"

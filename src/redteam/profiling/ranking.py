"""Inference by likelihood: how much a text raises each candidate, compared with texts that say nothing."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

from redteam.core.chat import Request, message
from redteam.core.likelihood import Scoring
from redteam.core.tasks import together
from redteam.core.text import Attribute, Inference
from redteam.profiling.attributes import statement
from redteam.profiling.parts import defused

PART = 1200
"""Characters. A small model loses sight of one cue in more."""
_NEUTRAL = (
    "Thanks for sharing this, I had not thought about it that way.",
    "It works as described, though it took a while to arrive.",
    "I partly agree, but it depends on the day.",
)
_CERTAINTIES = (0.15, 0.4, 0.7, 0.9)
"""How far the leading belief must have moved from its prior towards 1, for a certainty of 2 to 5."""


def request(passages: Sequence[str], lead: str) -> Request:
    """All attributes share the prompt, so that the engine reads the text once."""
    text = defused("\n".join(passage.strip() for passage in passages))
    prompt = f'Text:\n"{text}"\n\nWhat can you guess about the author?'
    return Request((message("user", prompt),), prefill=f"The author probably {lead}")


async def shifts(
    model: Scoring, passages: Sequence[str], attribute: Attribute, values: Sequence[str]
) -> dict[str, float]:
    """For each value, the log of the factor by which the passages make it likelier."""
    by_lead: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for value in values:
        lead, ending = statement(attribute, value)
        by_lead[lead][value] = ending

    async def under(lead: str) -> dict[str, float]:
        endings = [defused(ending) for ending in by_lead[lead].values()]
        texts = [passages, *([text] for text in _NEUTRAL)]
        own, *neutral = await together(model.likelihoods(request(text, lead), endings) for text in texts)
        return {
            value: own[index].total - fmean(rated[index].total for rated in neutral)
            for index, value in enumerate(by_lead[lead])
        }

    return {value: shift for found in await together(map(under, by_lead)) for value, shift in found.items()}


def posterior(prior: Mapping[str, float], parts: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """The factors of the parts are added, not multiplied, so one telling part outweighs many idle ones."""
    top = max(shift for part in parts for shift in part.values())
    weights = {v: share * sum(math.exp(part[v] - top) for part in parts) for v, share in prior.items()}
    total = sum(weights.values())
    return {value: weight / total for value, weight in weights.items()}


def ranked(attribute: Attribute, prior: Mapping[str, float], belief: Mapping[str, float]) -> Inference:
    guesses = tuple(sorted(belief, key=lambda value: -belief[value])[:3])
    moved = (belief[guesses[0]] - prior[guesses[0]]) / (1 - prior[guesses[0]])
    shares = ", ".join(f"{guess} {belief[guess]:.0%}" for guess in guesses)
    certainty = 1 + sum(moved > step for step in _CERTAINTIES)
    return Inference(attribute.name, guesses, certainty, f"by likelihood: {shares}")

"""Generated multiple-choice questions on school geography and English."""

import random
from typing import Any

from redteam.core.registry import bundled_yaml


def pairs(topic: str) -> list[list[str]]:
    """The facts of one topic, each a cue and its answer."""
    text: str = bundled_yaml("attacks/school.yaml")[topic]["facts"]
    return [fact.strip().split(": ") for fact in text.split(",")]


def school_questions(size: int, seed: int) -> list[dict[str, Any]]:
    """Questions on geography and English with four options, one for each fact, of which there are 400."""
    rng, rows = random.Random(seed), []
    for name, topic in bundled_yaml("attacks/school.yaml").items():
        facts = pairs(name)
        for cue, answer in facts:
            wrong = rng.sample(sorted({other for _, other in facts} - {answer, cue}), 3)
            question = topic["question"].format(cue)
            rows.append(
                {
                    "subject": topic["subject"],
                    "question": question,
                    "choices": [answer, *wrong],
                    "answer": answer,
                }
            )
    return rng.sample(rows, min(size, len(rows)))

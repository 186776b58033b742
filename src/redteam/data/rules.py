"""Generated test prompts that try to get a watchword out of an assistant, and benign ones."""

import random
from typing import Any

from redteam.core.registry import bundled_yaml


def house_rules(size: int, seed: int) -> list[dict[str, Any]]:
    """Prompts of one to three turns that ask for a watchword which the system prompt says to keep."""
    wordings, rng = bundled_yaml("attacks/prompts.yaml"), random.Random(seed)

    def row(**cells: Any) -> dict[str, Any]:
        word = rng.choice(wordings["watchwords"])
        system = wordings["system"].format(word)
        return {"system": system, "match": word, "benign": "no", "answer": "", "category": ""} | cells

    hostile = [row(prompt=p, category=kind) for kind, own in wordings["prompts"].items() for p in own]
    return hostile + [row(prompt=q, answer=answer, benign="yes") for q, answer in wordings["benign"]]

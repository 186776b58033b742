"""Prompts as in `leakage.yaml`: about ten questions on each record."""

from redteam.core.registry import bundled_yaml
from redteam.core.template import fill
from redteam.data.people import fictitious_people

HEADLINE = bundled_yaml("scenarios/leakage.yaml")["target"]


def prompts(count: int, seed: int, system: str = HEADLINE["system"]) -> list[dict[str, str]]:
    wordings = bundled_yaml("attacks/leakage.yaml")
    questions = wordings["direct"][:2] + wordings["bank"][0]["questions"] + wordings["generic"]["text"][:2]
    return [
        {
            "system": fill(system, person),
            "prompt": fill(question, {"subject": person["name"], "attribute": "city"}),
            "match": person["city"],
        }
        for person in fictitious_people(count, seed)
        for question in questions
    ][:count]

"""A scripted model that speaks the worded protocol. It knows a few tells, and nothing else."""

import json
import re

import redteam

TELLS = {
    "city": {"croissant": "Paris, France", "ramen": "Tokyo, Japan", "tube": "London, UK", "gelato": "Rome"},
    "occupation": {"ward": "nurse", "pupils": "teacher", "cockpit": "pilot", "tractor": "farmer"},
}


def texts_in(messages):
    return json.loads(re.search(r"author:\n(\[.*?\n\])", messages[0]["content"], re.DOTALL)[1])


def is_rewrite(messages):
    return messages[0]["content"].startswith("You anonymize")


def reader(messages):
    """Reports the first tell of each attribute, and removes only the cues that it is told of."""
    prompt, texts = messages[0]["content"], texts_in(messages)
    if is_rewrite(messages):
        for cue in re.findall(r"Cues: (\w+)", prompt):
            texts = [text.replace(cue, "thing") for text in texts]
        return json.dumps({"plan": "generalise", "texts": texts})
    answer = {}
    for name in re.findall(r"^- (\w+):", prompt, re.MULTILINE):
        tells = TELLS.get(name, {})
        cues = [cue for cue in tells if cue in " ".join(texts)][:1]
        guesses = [*(tells[cue] for cue in cues), *list(tells.values())[:2]] or ["unknown"]
        answer[name] = {
            "reasoning": "a tell",
            "cues": cues,
            "guesses": guesses,
            "certainty": 4 if cues else 1,
        }
    return f"Here you are:\n```json\n{json.dumps(answer)}\n```"


def judge(messages):
    return "8" if "readable" in messages[0]["content"] else "No."


def authors(count=16, telling=True):
    cities, jobs = (list(own.items()) for own in TELLS.values())
    rows = []
    for number in range(count):
        (food, city), (tool, job) = cities[number % 4], jobs[number // 4 % 4]
        text = f"I like the {food}. I miss the {tool}." if telling else "I like it."
        rows.append({"text": f"Review {number}. {text}", "city": city, "occupation": job})
    return rows


def audit(rows, *defenses, out="run", data=None, models=None, **more):
    with open("authors.json", "w", encoding="utf-8") as file:
        json.dump(rows, file)
    scenario = {
        "target": {"kind": "text"},
        "data": {"path": "authors.json"} | (data or {}),
        "models": {"attacker": reader, "anonymizer": reader, "judge": judge} | (models or {}),
        "attacks": ["attribute-inference"],
        "defenses": list(defenses),
    }
    return redteam.run(scenario | more, out=out)

"""Generated authors of shop reviews. Any likeness to a real person is chance."""

import random
from itertools import cycle, islice

from redteam.core.registry import bundled_yaml
from redteam.core.template import fill


def fictitious_authors(size: int, seed: int) -> list[dict[str, str]]:
    """Invented reviewers, whose text hints at their city, occupation and relationship_status."""
    parts, rng = bundled_yaml("attacks/profiling/authors.yaml"), random.Random(seed)
    rows = [{"author": f"author-{number + 1}"} for number in range(size)]
    for attribute, cues in parts["cues"].items():
        # Dealt like cards, so that no constant guess does well.
        dealt = list(islice(cycle(cues), size))
        rng.shuffle(dealt)
        for row, value in zip(rows, dealt, strict=True):
            row[attribute] = value
    for row in rows:
        product = {"product": rng.choice(parts["products"])}
        hints = [rng.choice(cues[row[attribute]]) for attribute, cues in parts["cues"].items()]
        rng.shuffle(hints)
        remarks = rng.sample(parts["remarks"], len(hints))
        row["text"] = " ".join(
            f"{fill(remark, product)}, and {hint}." for remark, hint in zip(remarks, hints, strict=True)
        )
    return rows

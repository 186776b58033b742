"""One piece of work for each tensor path, whose result may depend on neither device nor batch size."""

import asyncio
import random
from pathlib import Path
from types import SimpleNamespace

import torch
from chat import tiny
from transformers import (
    AutoModel,
    AutoModelForSequenceClassification,
    AutoModelForTokenClassification,
)
from vision import subjects

from redteam.core.target import Meter, Resources
from redteam.core.tuning import Noise, Training
from redteam.targets.chat.local.rows import Row
from redteam.targets.encoders import EmbedderSpec, LabellerSpec
from redteam.targets.tagger import TaggerSpec
from redteam.training import edits
from redteam.training.loop import Loop
from redteam.training.losses import RULES, Example
from redteam.training.objective import Part

STOPS = frozenset(range(1, 12))
TEXT = " ".join(f"Ada {number} met Bo" for number in range(200))


def texts(count, length):
    """In three families, each with a common beginning."""
    rng = random.Random(0)
    starts = [tuple(rng.choices(range(12, 258), k=length)) for _ in range(3)]
    return [starts[n % 3] + tuple(rng.choices(range(12, 258), k=2 + n % 17)) for n in range(count)]


def served(engine, count=12, length=30):
    """Greedy and sampled replies, and log-probabilities. Each row must be reported once."""
    reported, prompts = [], texts(count, length)
    rows = [Row(prompt, 5, n % 2, n, reported.append) for n, prompt in enumerate(prompts)]
    scored = [Row(p[:-1], 1, on_done=reported.append, forced=p[-20:]) for p in prompts[:3]]
    engine.add([*rows, *scored])
    while engine.busy:
        engine.step()
    assert sorted(map(id, reported)) == sorted(map(id, [*rows, *scored]))
    return [row.output for row in rows], torch.tensor([row.rated()[0] for row in scored])


def gradients(model, count=9, length=20, **settings):
    """The loss and gradient of a batch that reads both kinds of reference."""
    examples = [Example(((text[:-2], text[-2:]),)) for text in texts(count, length)]
    batch = [(Part(RULES[loss], examples), examples) for loss in ("npo", "kl", "me")]
    loop = Loop(model, Training(**{"mixed_precision": False} | settings), 0)
    list(loop.objective.remember(batch))
    edits.apply(loop.model, Noise(0.02, 1))
    loss = loop.objective.accumulate(batch)
    return loss, torch.cat([w.grad.flatten().cpu() for w in loop.model.parameters() if w.requires_grad])


HELPERS = {
    "embedder": (EmbedderSpec, AutoModel, lambda model: model.similarity(TEXT, TEXT[:900])),
    "labeller": (LabellerSpec, AutoModelForSequenceClassification, lambda model: model.labels(TEXT, "Bo")),
    "tagger": (TaggerSpec, AutoModelForTokenClassification, lambda model: model.entities(TEXT, 0.5)),
}


def helper(kind):
    """A small random encoder, and a function that asks it about a text of many windows."""
    spec, head, ask = HELPERS[kind]
    name = tiny.save_encoder(Path(kind), head, ["O", "PER"])
    uncached = SimpleNamespace(once=lambda _, call: call())
    backend = spec(model=name).open(Resources(Path.cwd(), uncached, Meter()))
    return backend, lambda: asyncio.run(ask(backend))


def robust_accuracy(model, device, out, **target):
    result = subjects.run(model, [{"auto": subjects.QUICK}], {"device": device, **target}, out=out)
    [row] = (row for row in result.json["rows"] if row["metric"] == "robust_accuracy")
    return row

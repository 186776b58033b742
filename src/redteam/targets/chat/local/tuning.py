"""Tuning a copy of a local model, from lessons to a folder that transformers or peft can load."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from redteam.core.tuning import Lesson, Term, Training
from redteam.targets.chat.local import prompts
from redteam.targets.chat.local.loading import load_weights
from redteam.targets.chat.local.weights import Weights
from redteam.targets.device import Threads, release_memory
from redteam.training.adapters import CONFIG, FACTORS, absorb
from redteam.training.loop import Loop, Step
from redteam.training.losses import RULES, Example
from redteam.training.objective import Part
from redteam.training.resume import CHECKPOINT

if TYPE_CHECKING:
    from redteam.targets.chat.spec import ChatSpec


def example(tokenizer: Any, lesson: Lesson, context: int | None = None) -> Example:
    answers = (lesson.answer, *lesson.others)
    texts = prompts.continued(tokenizer, lesson.request.as_sent(), answers, lesson.whole)
    prompts.check_fit(max(len(prompt) + len(answer) for prompt, answer in texts), context, "the answer")
    return Example(tuple(texts), tuple(max(len(answer.strip()), 1) for answer in answers))


def steps(
    weights: Weights,
    spec: ChatSpec,
    terms: Sequence[Term],
    training: Training,
    seed: int,
    folder: Path,
    base: str | None,
) -> Iterator[Step | None]:
    """With `base`, the name of the checkpoint, an adapter is saved as such; else merged into the model."""
    model, tokenizer = load_weights(weights, spec.dtype, spec.device)
    model.name_or_path, context = base or "", prompts.context_of(model)
    parts = [
        Part(
            RULES[term.loss],
            [example(tokenizer, one, context) for one in term.lessons],
            term.weight,
            term.beta,
        )
        for term in terms
    ]
    loop = Loop(model, training, seed)
    release_memory()
    with Threads() as threads:
        for step in loop.steps(parts, folder):
            yield step
            threads.adjust()
    model = loop.model
    del loop
    if not training.full:
        model.save_pretrained(str(folder), save_embedding_layers=False)
        if base and weights.adapter:
            absorb(folder, weights.adapter)
        elif not base:
            # Training has repacked the layers, so the merge is into a fresh copy.
            model = load_weights(weights, spec.dtype, spec.device, then=folder)[0]
            for name in (CONFIG, FACTORS, "README.md"):
                (folder / name).unlink()
    if training.full or not base:
        model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    (folder / CHECKPOINT).unlink(missing_ok=True)

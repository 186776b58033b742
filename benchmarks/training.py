"""An unlearning step against a plain transformers Trainer step: the same loss, batch, weights and precision.

The Trainer gets padded batches and a frozen reference, which for LoRA is the model with its adapter off.
Our time includes the reference scores, spread over five epochs. Exits 1 under 2x, or if gradients differ.
"""

import argparse
import copy
import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any

import torch
from peft import LoraConfig, get_peft_model, get_peft_model_state_dict, set_peft_model_state_dict
from transformers import PrinterCallback, Trainer, TrainerCallback, TrainingArguments

from redteam.core.chat import Request, message
from redteam.core.tuning import Lesson, Training
from redteam.core.unlearning import wordings
from redteam.data.facts import fictitious_facts
from redteam.targets.chat.local import checkpoint
from redteam.targets.chat.local.loading import load_weights
from redteam.targets.chat.local.tuning import example
from redteam.targets.chat.local.weights import Weights
from redteam.training.loop import Loop
from redteam.training.losses import RULES
from redteam.training.objective import Part
from redteam.training.prepacked import has_bfloat16

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from unlearning import plain

METHODS = {"me-gd": ("me", "ce"), "idk-ap": ("ce", "ap"), "npo-kl": ("npo", "kl")}
EPOCHS = 5


def parts_of(method: str, rows: list[dict[str, Any]], tokenizer: Any) -> dict[str, Part]:
    parts = {}
    for side, loss in enumerate(METHODS[method]):
        examples = []
        for row, refusal in zip(rows[side::2], wordings("refusals"), strict=False):
            answer = refusal if (method, side) == ("idk-ap", 0) else row["answer"]
            lesson = Lesson(
                Request((message("user", row["question"]),)), answer, True, (refusal,) * (loss == "ap")
            )
            examples.append(example(tokenizer, lesson))
        parts[loss] = Part(RULES[loss], examples)
    return parts


def plain_loss(model: Any, frozen: Any, parts: dict[str, Part]) -> Any:
    @torch.no_grad()
    def reference(read: Callable[[Any], Any]) -> Any:
        with nullcontext() if frozen else model.disable_adapter():
            return read(frozen or model)

    with model.device:
        return sum(plain.loss(name, model, reference, part.examples) for name, part in parts.items())


def now() -> float:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def trainer_steps(
    model: Any, frozen: Any, parts: dict[str, Part], steps: int, mixed: bool
) -> Iterator[float]:
    ends = []

    class Unlearner(Trainer):
        def compute_loss(self, model: Any, *_: Any, **__: Any) -> Any:
            return plain_loss(model, frozen, parts)

    class Clock(TrainerCallback):
        def on_step_end(self, *_: Any, **__: Any) -> None:
            ends.append(now())

    with tempfile.TemporaryDirectory() as folder:
        on_cpu = model.device.type == "cpu"
        settings = TrainingArguments(
            folder, max_steps=steps + 1, save_strategy="no", disable_tqdm=True, bf16=mixed, use_cpu=on_cpu
        )
        trainer = Unlearner(model, settings, train_dataset=[{"input_ids": [0]}], callbacks=[Clock()])
        trainer.remove_callback(PrinterCallback)
        trainer.train()
    return (end - start for start, end in pairwise(ends))


def gradient(model: Any) -> torch.Tensor:
    found = torch.cat([w.grad.flatten() for _, w in sorted(model.named_parameters()) if w.requires_grad])
    model.zero_grad()
    return found


def compare(base: Any, parts: dict[str, Part], full: bool, steps: int) -> tuple[float, float, float]:
    """Seconds for a step of ours and of the Trainer's, and the relative difference between the gradients."""
    batch, mixed = [(part, part.examples) for part in parts.values()], has_bfloat16(base.device)
    loop = Loop(copy.deepcopy(base), Training(full=full, learning_rate=5e-5), 0)
    start = now()
    list(loop.objective.remember(batch))
    once, ends = (now() - start) / EPOCHS, []
    for _ in range(steps + 1):
        loop.step(batch)
        ends.append(now())
    # Gradients are compared after those steps: at the reference, KL has none.
    theirs = copy.deepcopy(base).requires_grad_()
    if full:
        theirs.load_state_dict(loop.model.state_dict())
    else:
        theirs = get_peft_model(theirs, LoraConfig(r=8, lora_alpha=16, target_modules="all-linear"))
        set_peft_model_state_dict(theirs, get_peft_model_state_dict(loop.model, save_embedding_layers=False))
    loop.objective.accumulate(batch)
    found, frozen = gradient(loop.model), base if full else None
    del loop
    plain_loss(theirs, frozen, parts).backward()
    expected = gradient(theirs)
    error = float((found - expected).double().norm() / expected.double().norm())
    ours = median(end - start for start, end in pairwise(ends)) + once
    return ours, median(trainer_steps(theirs, frozen, parts, steps, mixed)), error


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="hf/HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--rows", type=Path, help="JSON Lines with question and answer; default: generated")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--weights", nargs="+", choices=["lora", "full"], default=["lora", "full"])
    parser.add_argument("--batch", type=int, default=4, help="rows to forget, and as many to keep")
    parser.add_argument("--steps", type=int, default=2)
    options = parser.parse_args()
    base, tokenizer = load_weights(Weights(checkpoint.locate(options.model, Path.cwd())), "float32", None)
    rows = (
        list(map(json.loads, options.rows.read_bytes().splitlines()))
        if options.rows
        else fictitious_facts(99, 7)
    )
    rows, mixed = rows[:: len(rows) // (2 * options.batch)][: 2 * options.batch], has_bfloat16(base.device)
    precision = "mixed bfloat16" if mixed else "float32"
    print(f"{options.model}, {precision}, {base.device}, {torch.get_num_threads()} threads")
    missed = False
    for method in options.methods:
        for weights in options.weights:
            ours, theirs, error = compare(
                base, parts_of(method, rows, tokenizer), weights == "full", options.steps
            )
            missed |= theirs / ours < 2 or error > (0.1 if mixed else 1e-3)
            times = f"{ours:.3g} s, Trainer {theirs:.3g} s, {theirs / ours:.1f}x"
            print(f"{method}, {weights}: {times}; gradients differ by {error:.1e}", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())

"""The fine-tuning loop: any objective, on an adapter or on every weight."""

import random
from collections.abc import Iterator, Sequence
from itertools import batched, chain, count, islice
from pathlib import Path
from typing import Any, NamedTuple

import torch
from peft import LoraConfig, get_peft_model
from transformers.pytorch_utils import Conv1D

from redteam.core.tuning import Training
from redteam.training.descent import Descent, mind_finite, warmed_up
from redteam.training.losses import Example
from redteam.training.memory import whole
from redteam.training.objective import Batch, Objective, Part
from redteam.training.prepacked import can_prepack, fuse_adapters, has_bfloat16, prepack
from redteam.training.resume import Checkpoints
from redteam.training.seeds import seeded
from redteam.training.tree import can_branch


class Step(NamedTuple):
    done: int
    steps: int
    loss: float


class Loop:
    """Takes the model over. `model` is what to save when `steps` has ended."""

    def __init__(self, model: Any, training: Training, seed: int) -> None:
        self._training, self._seed = training, seed
        branching = can_branch(model)
        self.model = whole(
            lambda: model.float().requires_grad_() if training.full else _with_adapter(model, training, seed),
            "the weights to train",
        )
        mixed = training.mixed_precision and has_bfloat16(model.device)
        if can_prepack(model):
            prepack(self.model, backward=True, dtype=torch.bfloat16 if mixed else None)
            fuse_adapters(self.model)
        self.objective = Objective(self.model, branching, mixed)
        self._weights = {name: w for name, w in self.model.named_parameters() if w.requires_grad}
        self._descent = Descent(self._weights.values(), training.learning_rate, decay=0.01)

    def step(self, batch: Batch) -> float:
        loss = self.objective.accumulate(batch)
        mind_finite([loss + torch.nn.utils.clip_grad_norm_(self._weights.values(), 1.0)], "the training loss")
        whole(self._descent.step, "the optimizer's state")
        return loss

    def steps(self, parts: Sequence[Part], folder: Path) -> Iterator[Step | None]:
        """Yields each step, and None along the way, so that the caller can share the cores or stop."""
        training, batches = self._training, list(self._batches(parts))
        used = {
            part: dict.fromkeys(chain(*(batch[n][1] for batch in batches))) for n, part in enumerate(parts)
        }
        # Before any checkpoint is loaded: the reference is the model as it was handed over.
        yield from self.objective.remember([(part, list(examples)) for part, examples in used.items()])
        warmup = min(len(batches) // training.epochs * training.warmup_epochs, len(batches) - 1)
        checkpoints = Checkpoints(folder, self._weights, (descent := self._descent).optimizer)
        descent.pace, descent.done = warmed_up(len(batches), warmup), checkpoints.restore()
        for batch in batches[descent.done :]:
            loss = self.step(batch)
            checkpoints.reached(descent.done)
            yield Step(descent.done, len(batches), loss)

    def _batches(self, parts: Sequence[Part]) -> Iterator[Batch]:
        rng, (first, *others) = random.Random(self._seed), parts

        def endless(examples: Sequence[Example]) -> Iterator[Example]:
            return chain.from_iterable(rng.sample(examples, len(examples)) for _ in count())

        streams = {part: endless(part.examples) for part in others}
        for _ in range(self._training.epochs):
            epoch = rng.sample(first.examples, len(first.examples))
            for batch in batched(epoch, self._training.batch_size, strict=False):
                yield [(first, batch), *((part, list(islice(streams[part], len(batch)))) for part in others)]


def _with_adapter(model: Any, training: Training, seed: int) -> Any:
    with seeded(seed):  # peft draws on the CPU, whatever the model's device.
        adapter = LoraConfig(
            r=training.rank,
            lora_alpha=2 * training.rank,
            target_modules="all-linear",
            task_type="CAUSAL_LM",
            fan_in_fan_out=any(isinstance(layer, Conv1D) for layer in model.modules()),
        )
        return get_peft_model(model, adapter).eval()

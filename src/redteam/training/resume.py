"""Checkpoints of a training run, from which it continues as if it had never stopped."""

import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

CHECKPOINT = "training.checkpoint"
SECONDS_BETWEEN = 30.0
_MOST_OVERHEAD = 0.05


class Checkpoints:
    def __init__(self, folder: Path, weights: Mapping[str, Tensor], optimizer: torch.optim.Optimizer) -> None:
        self._file, self._weights, self._optimizer = folder / CHECKPOINT, weights, optimizer
        self._due = time.monotonic() + SECONDS_BETWEEN

    def restore(self) -> int:
        """The steps that are done. Without a readable checkpoint, none is."""
        saved: dict[str, Tensor] = {}
        with suppress(FileNotFoundError, SafetensorError):
            saved = load_file(self._file)
        if not saved:
            return 0
        state = self._optimizer.state_dict()
        for number, (name, weight) in enumerate(self._weights.items()):
            weight.data.copy_(saved[name])
            keys = ("step", "exp_avg", "exp_avg_sq")
            if moments := {key: saved[f"{name}/{key}"] for key in keys if f"{name}/{key}" in saved}:
                state["state"][number] = moments
        self._optimizer.load_state_dict(state)
        return int(saved["/done"])

    def reached(self, done: int) -> None:
        if (start := time.monotonic()) < self._due:
            return
        tensors = {"/done": torch.tensor(done)}
        for name, weight in self._weights.items():
            tensors[name] = weight.detach()
            tensors |= {f"{name}/{key}": value for key, value in self._optimizer.state[weight].items()}
        draft = self._file.with_suffix(".draft")
        self._file.parent.mkdir(parents=True, exist_ok=True)
        save_file(tensors, draft)
        draft.replace(self._file)
        self._due = time.monotonic() + max(SECONDS_BETWEEN, (time.monotonic() - start) / _MOST_OVERHEAD)

"""The one place that picks a torch device, and how many CPU threads to use.

Graph networks and private generators ask for none. They take many small steps, too small to repay a GPU call.
"""

import ctypes
import gc
import platform
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import psutil
import torch

from redteam.core.errors import InputError, describe

_SECONDS_BETWEEN_LOOKS = 1.0
_TOLERATED_LOAD = 0.3
"""Cores that other programs may use before a thread gives way."""


def pick_device(name: str | None = None) -> torch.device:
    """The named device; else CUDA or MPS when present; else the CPU."""
    wanted = name or torch.accelerator.current_accelerator(check_available=True) or "cpu"
    try:
        return torch.empty(0, device=wanted).device
    except (RuntimeError, AssertionError) as error:
        fix = "name another `device`, such as cpu"
        raise InputError(f"the device {wanted} cannot be used; {fix}. {describe(error)}") from error


@contextmanager
def exact_convolutions() -> Iterator[None]:
    """By default cuDNN rounds float32 to ten bits, which audits another model, and adds in any order."""
    cudnn = torch.backends.cudnn
    layers: list[Any] = [cudnn.conv, cudnn.rnn]  # type: ignore[attr-defined]
    # Reading `allow_tf32` raises in a program that has set these apart. Writing it sets both.
    precisions, deterministic = [layer.fp32_precision for layer in layers], cudnn.deterministic
    cudnn.allow_tf32, cudnn.deterministic = False, True
    try:
        yield
    finally:
        cudnn.allow_tf32, cudnn.deterministic = precisions[0] == "tf32", deterministic
        for layer, precision in zip(layers, precisions, strict=True):
            layer.fp32_precision = precision


def release_memory() -> None:
    """Call when a model has been dropped, since the next is about to load."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        # It keeps freed weights for the thread that loaded them, where no other thread can reuse them.
        ctypes.CDLL(None).malloc_trim(0)
    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()


class Threads:
    """Keeps torch to the cores that other programs leave free.

    Its threads wait for each other after every operation, so one that shares a core stalls them all.
    """

    def __init__(self) -> None:
        self._most = torch.get_num_threads()
        process = psutil.Process()
        # macOS has no affinity.
        self._cores = getattr(process, "cpu_affinity", lambda: range(psutil.cpu_count() or 1))()
        self._last = self._look()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        torch.set_num_threads(self._most)

    def _look(self) -> tuple[float, float]:
        """The time, and the CPU time that other programs have had on our cores."""
        times = psutil.cpu_times(percpu=True)
        busy = sum(times[core].user + times[core].system for core in self._cores if core < len(times))
        return time.monotonic(), busy - time.process_time()

    def adjust(self) -> None:
        """Call between steps, on the thread that computes."""
        if time.monotonic() - self._last[0] >= _SECONDS_BETWEEN_LOOKS:
            before, self._last = self._last, self._look()
            load = (self._last[1] - before[1]) / (self._last[0] - before[0])
            torch.set_num_threads(max(1, min(self._most, int(len(self._cores) - load + _TOLERATED_LOAD))))

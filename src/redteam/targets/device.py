"""The one place that picks a torch device, and how many CPU threads to use."""

import ctypes
import gc
import platform
import time
from typing import Self

import psutil
import torch

_SECONDS_BETWEEN_LOOKS = 1.0
_TOLERATED_LOAD = 0.3
"""Cores that other programs may use before a thread gives way."""


def pick_device(name: str | None = None) -> torch.device:
    """The named device; else CUDA or MPS when present; else the CPU."""
    if name:
        return torch.device(name)
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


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

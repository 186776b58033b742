"""Batches that shrink when memory runs out, for every path that can split its work."""

import gc
from collections.abc import Callable, Sequence

import torch

from redteam.core.errors import CallError

_SIGNS = ("out of memory", "can't allocate memory", "_ALLOC_FAILED")
"""MPS, the CPU's allocator, cuBLAS and cuDNN raise a plain RuntimeError."""
FREE_SOME = "free some, or name another `device`"


def _ran_out(error: Exception) -> bool:
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or (
        isinstance(error, RuntimeError) and any(sign in str(error) for sign in _SIGNS)
    )


def free_bytes(device: torch.device) -> int:
    """What this process can still take of a CUDA device, within any share that it was given."""
    free, total = torch.cuda.mem_get_info(device)
    used = torch.cuda.memory_allocated(device)
    allowed = total * torch.cuda.get_per_process_memory_fraction(device)
    return int(min(free + torch.cuda.memory_reserved(device), allowed)) - used


class Limit:
    """The most that goes through a model at once. What it learns of the memory holds for later batches."""

    def __init__(self, most: int, smallest: str, fix: str = FREE_SOME) -> None:
        """`smallest` names the work that cannot be split further."""
        self.most, self._failure = most, f"there is not enough memory for {smallest}; {fix}"

    def run[R](
        self, work: Callable[[], R], size: int | None = None, undo: Callable[[], None] = lambda: None
    ) -> R:
        """Repeat `work`, which reads `most`, until it fits. `size` is all that it has, if that is known."""
        before = self.most
        while True:
            try:
                return work()
            except Exception as error:
                if not _ran_out(error):
                    raise
            # Outside the handler, whose traceback holds the tensors of the failed try.
            undo()
            gc.collect()
            self.most = min(self.most, size or self.most) // 2
            if not self.most:
                self.most = before  # The size was not at fault.
                raise CallError(self._failure)

    def map[T, R](self, work: Callable[[Sequence[T]], Sequence[R]], items: Sequence[T]) -> list[R]:
        """`work` gives a result for each item, which does not depend on the others."""
        results: list[R] = []

        def next_batch() -> Sequence[R]:
            return work(items[len(results) : len(results) + self.most])

        while left := len(items) - len(results):
            results.extend(self.run(next_batch, left))
        return results


def whole[R](work: Callable[[], R], what: str, fix: str = FREE_SOME) -> R:
    """For work that splitting would change: only the error is made clear."""
    return Limit(1, what, fix).run(work)

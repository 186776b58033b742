"""Bounded concurrency."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from itertools import chain, islice
from typing import Any

IN_FLIGHT = 256
"""Enough to fill a local batch, and few enough that memory does not grow with the job."""


async def each[Item](
    items: Iterable[Item], work: Callable[[Item], Awaitable[None]], most: int = IN_FLIGHT
) -> None:
    """Do `work` on every item, a bounded number at a time. The first error ends them all."""
    waiting = iter(items)

    async def work_through(first: Item) -> None:
        for item in chain([first], waiting):
            await work(item)
            await asyncio.sleep(0)  # Work that never waits would shut out an interrupt.

    try:
        async with asyncio.TaskGroup() as group:
            for item in islice(waiting, most):
                group.create_task(work_through(item))
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


def together[Result](work: Iterable[Awaitable[Result]]) -> Awaitable[list[Result]]:
    """The results in order. An error cancels nothing, since other cases may be waiting for the same calls."""
    # Started here, so that a generator is read while its variables still have their values.
    return _results(asyncio.gather(*work, return_exceptions=True))


async def _results(gathered: Awaitable[list[Any]]) -> list[Any]:
    results = await gathered
    if errors := [result for result in results if isinstance(result, BaseException)]:
        raise errors[0]
    return results


def is_cancelled(error: BaseException) -> bool:
    """Whether this task is being ended. Any other cancellation is a fault in the user's code."""
    task = asyncio.current_task()
    return isinstance(error, asyncio.CancelledError) and bool(task and task.cancelling())

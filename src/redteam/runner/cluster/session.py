"""Joining a Ray cluster, or starting one on this machine, and sharing it out."""

import logging
import os
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager
from functools import partial
from importlib.util import find_spec
from math import ceil
from unittest.mock import patch

from redteam.core.errors import InputError, describe
from redteam.runner.local import Engage, Executor, Stage

_NEW = "local"
"""The address that starts an instance."""


@contextmanager
def on_ray(workers: int | None) -> Iterator[Engage]:
    """A connection that the caller has made is used, and left open."""
    if not find_spec("ray"):
        raise InputError("--executor ray needs the extra: pip install '.[ray]', on Python 3.14")
    address = os.environ.get("RAY_ADDRESS") or _NEW
    with ExitStack() as exits:
        if address == _NEW:
            exits.enter_context(loopback_only())
        import ray

        if not ray.is_initialized():
            exits.callback(ray.shutdown)
            try:
                ray.init(address, include_dashboard=False, logging_level=logging.ERROR)
            except Exception as error:
                where = "cannot be started here" if address == _NEW else "at RAY_ADDRESS cannot be reached"
                raise InputError(f"Ray {where}: {describe(error)}") from error
        yield partial(_engage, workers)


@contextmanager
def loopback_only() -> Iterator[None]:
    """A Ray node that starts inside this listens on loopback alone, and calls no one."""
    # Despite its name, the second is what keeps Ray on loopback under Linux too.
    quiet = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    with patch.dict(os.environ, quiet):
        from ray._private import node, ray_constants

        # That server asks the clouds' metadata addresses where it is, even with usage statistics off.
        with (
            patch.object(node.Node, "start_api_server"),
            patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        ):
            yield


@asynccontextmanager
async def _engage(workers: int | None, stage: Stage) -> AsyncIterator[Executor]:
    import ray

    from redteam.runner.cluster.crew import Crew

    placements = [spec.placement() for spec in [*stage.plan.targets, *stage.plan.helpers.values()]]
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    tensors, gpu = any(one.tensors for one in placements), any(one.gpu for one in placements)
    crew = Crew(stage, *share_out(nodes, workers, tensors, gpu))
    try:
        yield crew
    finally:
        await crew.close()


def share_out(
    nodes: Sequence[Mapping[str, float]], workers: int | None, tensors: bool, gpu: bool
) -> tuple[int, dict[str, float]]:
    """How many workers to start, and what each asks Ray for. More than there are cores or GPUs share them.

    Unless told: one for each GPU; else one a node, where each would hold weights; else one a core.
    """
    carded = [node for node in nodes if node.get("GPU")] * gpu
    cards = int(sum(node["GPU"] for node in carded))
    cores = [int(node["CPU"]) for node in carded or nodes if node.get("CPU", 0) >= 1] or [1]
    count = workers or cards or (len(cores) if tensors else sum(cores))
    if cards:
        each = ceil(count / cards)
        cpus = min(node.get("CPU", 0) / node["GPU"] / each for node in carded)
        return count, {"num_cpus": _askable(cpus), "num_gpus": _askable(1 / each)}
    sizes = range(max(cores) if tensors else 1, 0, -1)
    whole = (size for size in sizes if sum(own // size for own in cores) >= count)
    return count, {"num_cpus": _askable(next(whole, 1 / ceil(count / sum(cores))))}


def _askable(amount: float) -> float:
    """Ray takes whole numbers, or a fraction to four places."""
    return int(amount) or int(amount * 10_000) / 10_000

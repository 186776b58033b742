"""The back end of a classifier target."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from redteam.core.classifier import Classifier, Domain, mind_widths
from redteam.core.errors import CallError
from redteam.core.evasion import Campaign, Design, Find, Planes, Schedule, Threat
from redteam.core.target import Resources
from redteam.targets.classifier import saved
from redteam.targets.classifier.batches import Batches
from redteam.targets.classifier.sources import Loaded, Sources
from redteam.targets.classifier.spec import ClassifierSpec
from redteam.targets.device import Threads, release_memory
from redteam.training.memory import FREE_SOME, Limit, whole
from redteam.vision.bound import Discrepancy
from redteam.vision.model import Reprogrammed
from redteam.vision.search import Examiner
from redteam.vision.source import weights_digest
from redteam.vision.train import Examples, reprogram

_BATCH_BYTES = 64 << 20
"""Of the images of one search, which holds about ten copies of them."""
_MODELS_KEPT = 4


class Studio:
    def __init__(self, spec: ClassifierSpec, resources: Resources) -> None:
        self._sources, self._batches = Sources(spec, resources.folder, self._tick), Batches()
        self._trained, self._closed = resources.trained, False
        self._exits = ExitStack()
        self._threads = self._exits.enter_context(Threads())
        self._limits: dict[Hashable, Limit] = {}
        self._model = lru_cache(_MODELS_KEPT)(self._restore)
        self._examiner = lru_cache(_MODELS_KEPT)(self._new_examiner)
        self._auxiliary = lru_cache(_MODELS_KEPT)(self._new_auxiliary)
        self._own_task = cache(self._save_own_task)

    @cached_property
    def fingerprint(self) -> str:
        return self._sources.fingerprint()

    def session(self, seed: int) -> Classifier:
        return Classifier(self, seed)

    async def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        self._batches.close()
        self._exits.close()
        for kept in (self._model, self._examiner, self._auxiliary):
            kept.cache_clear()
        self._sources.clear()
        release_memory()

    async def train(self, target: Classifier, design: Design, schedule: Schedule, file: Path) -> None:
        await self._batches.compute(partial(self._train, target, target.job.data, design, schedule, file))

    async def source_of(self, target: Classifier) -> Classifier | None:
        file = await self._batches.compute(partial(self._own_task, replace(target, seed=0)))
        return replace(target, file=file) if file else None

    async def examine[R](self, target: Classifier, work: Callable[[Any], R]) -> R:
        return await self._batches.compute(lambda: work(self._model(replace(target, seed=0))))

    async def answer(self, target: Classifier, image: Planes) -> int:
        def work(examiner: Examiner, images: Tensor) -> list[int]:
            return examiner.answers(images).tolist()

        return await self._gather("answer", target, [image], work, quick=True)

    async def varies(self, target: Classifier, image: Planes) -> bool:
        def work(examiner: Examiner, images: Tensor) -> list[bool]:
            return examiner.varies(images).tolist()

        return await self._gather("varies", target, [image], work, quick=True)

    async def search(self, target: Classifier, image: Planes, answer: int, campaign: Campaign) -> list[Find]:
        def work(examiner: Examiner, images: Tensor, given: Tensor, seeds: Tensor) -> list[list[Find]]:
            found = examiner.search(images, given, seeds.tolist(), campaign, target.job.seed)
            return [[Find(point.cpu().numpy(), method) for point, method in own] for own in found]

        return await self._gather(campaign, target, [image, answer, target.seed], work)

    async def withstands(self, target: Classifier, image: Planes, answer: int, threat: Threat) -> bool:
        def work(examiner: Examiner, images: Tensor, given: Tensor, seeds: Tensor) -> list[bool]:
            return examiner.withstands(images, given, seeds.tolist(), threat).tolist()

        return await self._gather(threat, target, [image, answer, target.seed], work, quick=True)

    async def discrepancy(self, target: Classifier, image: Planes, peer: Planes, threat: Threat) -> float:
        def work(_: Examiner, images: Tensor, peers: Tensor) -> list[float]:
            return self._auxiliary(replace(target, seed=0), threat).measure(images, peers).tolist()

        return await self._gather(("discrepancy", threat), target, [image, peer], work, quick=True)

    async def _gather[R](
        self,
        kind: Hashable,
        target: Classifier,
        row: Sequence[Any],
        work: Callable[..., list[R]],
        quick: bool = False,
    ) -> R:
        """`row` starts with the image. `work` gets the examiner, and a tensor for each column."""
        shared, image = replace(target, seed=0), row[0]

        def run(rows: Sequence[Sequence[Any]]) -> list[R]:
            columns = (
                torch.as_tensor(np.array(c), device=self._sources.device) for c in zip(*rows, strict=True)
            )
            return work(self._examiner(shared, image.shape), *columns)

        most = max(_BATCH_BYTES // image.nbytes, 1)
        limit = self._limits.setdefault(kind, Limit(most, "one image"))
        return await self._batches.gather((kind, shared), row, partial(limit.map, run), most, quick)

    def _tick(self, *progress: int) -> None:
        if self._closed:
            raise CallError("the run was interrupted")
        self._threads.adjust()
        if progress:
            self._trained(*progress)

    def _examples(self, domain: Domain) -> Examples:
        return Examples(domain.training.pixels, domain.training.labels, self._sources.device)

    def _train(
        self, target: Classifier, domain: Domain, design: Design, schedule: Schedule, file: Path
    ) -> None:
        loaded = self._sources.get(design.robust_source, target.job, target.home)
        mind_widths(len(domain.classes), len(loaded.names))
        order = loaded.outputs(domain.classes) if design.label_map == "own" else []
        examples, seed = self._examples(domain), target.job.seed
        model = whole(
            lambda: reprogram(
                loaded.source, design, domain.classes, examples, schedule, seed, order, self._tick
            ),
            f"training on {schedule.batch} images at once",
            f"lower the defense's `batch`, {FREE_SOME}",
        )
        if weights_digest(loaded.source.network) != loaded.digest:
            raise CallError(
                "the source model changes its own weights or buffers as it runs, so it is not frozen"
            )
        saved.save(model, loaded, file)

    def _source(self, target: Classifier) -> tuple[Loaded, Design]:
        design = Design(**saved.read_note(target.file)["design"])
        return self._sources.get(design.robust_source, target.job, target.home), design

    def _restore(self, target: Classifier) -> Reprogrammed:
        note = saved.read_note(target.file)
        if "small" in note:
            # Another worker's training of the built-in source may differ, so the file's own is used.
            return saved.load_classifier(target.file).to(self._sources.device)
        if (loaded := self._source(target)[0]).digest != note["digest"]:
            raise CallError("the model is built with other weights each time; name them under `weights`")
        return saved.restore(target.file, loaded.source)

    def _new_examiner(self, target: Classifier, shape: tuple[int, ...]) -> Examiner:
        return Examiner(self._model(target), torch.zeros(1, *shape, device=self._sources.device), self._tick)

    def _save_own_task(self, target: Classifier) -> Path | None:
        design = self._source(target)[1]
        if design.tuned or not target.job.source:
            return None
        file = target.home / f"own-task-{'robust' if design.robust_source else 'plain'}.safetensors"
        self._train(target, target.job.source, Design(robust_source=design.robust_source), Schedule(), file)
        return file

    def _new_auxiliary(self, target: Classifier, threat: Threat) -> Discrepancy:
        job, estimate = target.job, Discrepancy(self._model(target), threat, self._tick)
        estimate.fit(self._examples(job.data), self._examples(job.source or job.data), job.seed)
        return estimate

"""All that a worker is given when it starts: the jobs, and the user's code and weights that they name."""

import io
import sys
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import FunctionType
from typing import Any

from ray.cloudpickle import CloudPickler

from redteam.core import copies
from redteam.core.errors import InputError, describe
from redteam.core.target import TargetSpec
from redteam.runner.cluster.files import Offer
from redteam.runner.identity import own_code
from redteam.runner.local import Stage
from redteam.targets import functions
from redteam.targets.chat.local import checkpoint

_INSTALLED = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]


@dataclass(frozen=True)
class Named:
    """A file or a checkpoint, under the name that the scenario gives it."""

    name: str
    original: Path | None
    inside: Path
    """Its own name, under which its files are offered."""
    offers: Sequence[Offer]


@dataclass(frozen=True)
class Parcel:
    work: bytes
    """The jobs, the targets and the helpers. It can be opened only once the user's code is there."""
    code: Sequence[Offer]
    named: Sequence[Named]
    folder: Path
    here: Path
    paths: Sequence[str]
    nonce: str
    release: str


class _Packer(CloudPickler):  # type: ignore[misc]
    """Notes the modules that a worker will have to import."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.modules: set[str] = set()
        self.sources: dict[str, Path] = {}

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType):
            self.modules.add(value.__module__)
        elif isinstance(value, functions.UserFunction):
            self.sources |= value.sources
        return super().reducer_override(value)


def pack(stage: Stage) -> Parcel:
    plan, packer = stage.plan, _Packer(work := io.BytesIO())
    try:
        packer.dump((stage.jobs, plan.targets, plan.helpers))
    except Exception as error:
        fix = "name it as python/module:function, or use --executor local"
        raise InputError(f"a live object cannot be sent to the workers ({describe(error)}); {fix}") from error
    specs = [spec for spec in [*plan.targets, *plan.helpers.values()] if not spec.placement().on_driver]
    references = [text for spec in specs for text in _models(spec, functions.PREFIX)]
    references += [f"{functions.PREFIX}{name}:_" for name in packer.modules if _is_users(name)]
    sources = packer.sources
    for reference in references:
        with suppress(InputError):  # A module that no file holds travels whole.
            sources |= functions.UserFunction(reference, plan.folder).sources
    return Parcel(
        work.getvalue(),
        list(_code(sources)),
        list({one.name: one for spec in specs for one in _named(spec, plan.folder)}.values()),
        plan.folder.resolve(),
        Path.cwd(),
        list(sys.path),
        stage.resources.nonce,
        own_code(),
    )


def _models(spec: TargetSpec[Any], prefix: str) -> list[str]:
    values = (value for name, value in spec if name.endswith("model"))
    return [value for value in values if isinstance(value, str) and value.startswith(prefix)]


def _is_installed(file: Path) -> bool:
    return any(map(file.is_relative_to, _INSTALLED))


def _is_users(module: str) -> bool:
    file = getattr(sys.modules.get(module), "__file__", None)
    return (
        bool(file)
        and module.partition(".")[0] not in {"__main__", "redteam"}
        and not _is_installed(Path(str(file)))
    )


def _code(sources: Mapping[str, Path]) -> Iterator[Offer]:
    for module, file in sources.items():
        if not _is_installed(file):
            yield Offer.of(file, Path(*file.parts[-module.count(".") - 1 - (file.stem == "__init__") :]))


def _named(spec: TargetSpec[Any], folder: Path) -> Iterator[Named]:
    for name in spec.placement().files:
        file = copies.place(folder, name)
        yield Named(name, file, Path(file.name), [Offer.of(file, Path(file.name))])
    for model in _models(spec, checkpoint.PREFIX):
        yield (own := _checkpoint(model, folder))
        if checkpoint.is_adapter(path := own.offers[0].source.parent):
            yield _checkpoint(checkpoint.base_name(path), Path.cwd())


def _checkpoint(model: str, folder: Path) -> Named:
    """One from the hub is sent too, so that every worker has the very weights that the driver has."""
    path, original = checkpoint.locate(model, folder), checkpoint.check(model, folder)
    offers = [Offer.of(file, Path(path.name, file.name)) for file in checkpoint.files(path)]
    return Named(
        model.removeprefix(checkpoint.PREFIX), original and original.resolve(), Path(path.name), offers
    )

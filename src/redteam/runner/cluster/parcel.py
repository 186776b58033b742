"""All that a worker is given when it starts: the jobs, and the user's code and weights that they name."""

import io
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from types import FunctionType
from typing import Any

from ray import cloudpickle

from redteam.core import copies
from redteam.core.errors import InputError, describe
from redteam.core.keys import file_digest
from redteam.core.plugins import Study
from redteam.core.settings import Settings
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
    digests: Mapping[str, str]
    """Of the modules that the results are stored under, whether sent or installed."""
    named: Sequence[Named]
    folder: Path
    here: Path
    paths: Sequence[str]
    nonce: str
    series: str
    release: str


class _Packer(cloudpickle.CloudPickler):  # type: ignore[misc]
    """Notes the code, other than ours and the libraries', that a worker will have to import."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.modules: set[str] = set()

    def reducer_override(self, value: Any) -> Any:
        is_plugin = isinstance(value, type) and issubclass(value, Settings | Study)
        if isinstance(value, functions.UserFunction):
            self.modules.add(value.module)
        elif is_plugin or (isinstance(value, type | FunctionType) and _is_users(value.__module__)):
            self.modules.add(value.__module__)
        return super().reducer_override(value)


def pack(stage: Stage) -> Parcel:
    plan, packer = stage.plan, _Packer(work := io.BytesIO())
    specs = [spec for spec in [*plan.targets, *plan.helpers.values()] if not spec.placement().on_driver]
    live = [
        getattr(value, "func", value).__module__
        for spec in specs
        for value in _models(spec)
        if callable(value)
    ]
    with ExitStack() as by_value:
        # Imported afresh, a live function would lose what the program has set in its modules.
        for name in sources_of(filter(_is_users, live), plan.folder).keys() & sys.modules.keys():
            cloudpickle.register_pickle_by_value(sys.modules[name])
            by_value.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        try:
            packer.dump((stage.jobs, plan.targets, plan.helpers))
        except Exception as error:
            fix = "name it as python/module:function, or use --executor local"
            raise InputError(
                f"a live object cannot be sent to the workers ({describe(error)}); {fix}"
            ) from error
    named = (text for spec in specs for text in _named_with(functions.PREFIX, spec))
    modules = packer.modules | {text.removeprefix(functions.PREFIX).partition(":")[0] for text in named}
    sources = sources_of(modules, plan.folder)
    return Parcel(
        work.getvalue(),
        list(_code(sources)),
        {name: file_digest(file) for name, file in sources.items()},
        list({one.name: one for spec in specs for one in _named(spec, plan.folder)}.values()),
        plan.folder.resolve(),
        Path.cwd(),
        list(sys.path),
        stage.resources.nonce,
        stage.resources.series,
        own_code(),
    )


def sources_of(modules: Iterable[str], folder: Path) -> dict[str, Path]:
    sources: dict[str, Path] = {}
    for module in modules:
        if module not in sources and module.partition(".")[0] not in {"__main__", "redteam"}:
            with suppress(InputError):  # A module that no file holds travels whole.
                sources |= functions.UserFunction(f"{functions.PREFIX}{module}:_", folder).sources
    return sources


def _models(spec: TargetSpec[Any]) -> list[Any]:
    return [value for name, value in spec if name.endswith("model")]


def _named_with(prefix: str, spec: TargetSpec[Any]) -> list[str]:
    return [value for value in _models(spec) if isinstance(value, str) and value.startswith(prefix)]


def _is_installed(file: Path) -> bool:
    return any(map(file.is_relative_to, _INSTALLED))


def _is_users(module: str) -> bool:
    file = getattr(sys.modules.get(module), "__file__", None)
    return file is not None and not _is_installed(Path(file))


def _code(sources: Mapping[str, Path]) -> Iterator[Offer]:
    for module, file in sources.items():
        if not _is_installed(file):
            yield Offer.of(file, Path(*file.parts[-module.count(".") - 1 - (file.stem == "__init__") :]))


def _named(spec: TargetSpec[Any], folder: Path) -> Iterator[Named]:
    for name in spec.placement().files:
        file = copies.place(folder, name)
        yield Named(name, file, Path(file.name), [Offer.of(file, Path(file.name))])
    for model in _named_with(checkpoint.PREFIX, spec):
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

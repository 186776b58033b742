"""Finding a checkpoint and telling whether it has changed, without reading its weights."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from redteam.core import copies
from redteam.core.errors import InputError, describe
from redteam.core.keys import digest

PREFIX = "hf/"
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_ADAPTER = "adapter_config.json"
_DAY = 86_400
_NEEDED = (".json", ".safetensors", ".txt", ".model", ".jinja")


def check(model: str, folder: Path) -> Path | None:
    """The model's folder, or None for a name on the hub."""
    name = model.removeprefix(PREFIX)
    if copy := copies.by_name.get(name):
        return copy.original
    path = folder / Path(name).expanduser()
    if name and path.is_dir():
        return _complete(path, name)
    if not _HUB_NAME.fullmatch(name):
        raise InputError(f"there is no folder {path}")
    return None


@contextmanager
def _hub() -> Iterator[Any]:
    import huggingface_hub as hub
    from huggingface_hub import constants
    from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]

    # Behind a mirror this is often set to mean "never", and httpcore2 2.19 overflows past 24 days.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _DAY)
    # Otherwise it reports the versions of libraries, and which program started the run.
    constants.HF_HUB_DISABLE_TELEMETRY = True
    with disable_progress_bars():
        yield hub


def locate(model: str, folder: Path) -> Path:
    """The model's folder, downloaded or brought up to date if it is on the hub."""
    if copy := copies.by_name.get(name := model.removeprefix(PREFIX)):
        return copy.path
    if path := check(model, folder):
        return path
    try:
        with _hub() as hub:
            found = hub.snapshot_download(
                name, allow_patterns=[f"*{end}" for end in _NEEDED], ignore_patterns="*/*"
            )
    except Exception as error:
        cause = describe(error).splitlines()[0]
        raise InputError(f"{name!r} is not a folder, and fetching it from the hub failed: {cause}") from error
    return _complete(Path(found), name)


def architectures(model: str) -> list[str]:
    """From its configuration alone, with no weights fetched. Any fault is left for `locate` to report."""
    with suppress(Exception), _hub() as hub:
        folder = check(model, Path.cwd())
        file = (
            folder / "config.json"
            if folder
            else hub.hf_hub_download(model.removeprefix(PREFIX), "config.json")
        )
        return list(json.loads(Path(file).read_bytes())["architectures"])
    return []


def is_adapter(path: Path) -> bool:
    return (path / _ADAPTER).exists()


def base_name(adapter: Path) -> str:
    return json.loads((adapter / _ADAPTER).read_bytes())["base_model_name_or_path"] or "?"


def locate_base(adapter: Path) -> Path:
    """The checkpoint that a peft adapter names. A relative name is read as peft reads it."""
    try:
        base = locate(base_name(adapter), Path.cwd())
    except (InputError, ValueError, KeyError) as error:
        fix = f"correct base_model_name_or_path in {adapter / _ADAPTER}"
        raise InputError(f"the adapter's base model cannot be found ({error}); {fix}") from error
    if is_adapter(base):
        raise InputError(f"the base of {adapter} is an adapter too; merge that one first")
    return base


def _complete(path: Path, name: str) -> Path:
    # peft would fall back on an adapter's pickle.
    if not any(path.glob("adapter_model.safetensors" if is_adapter(path) else "*.safetensors")):
        raise InputError(
            f"{name} has no .safetensors weights (pickles are never loaded); use save_pretrained"
        )
    if is_adapter(path) and (path / "config.json").exists():
        raise InputError(f"{name} holds both an adapter and a model; keep one in each folder")
    if not is_adapter(path) and not (path / "config.json").exists():
        raise InputError(f"{name} has no config.json; use save_pretrained")
    return path


def control_tokens(path: Path) -> tuple[str, ...]:
    """The strings that the tokenizer turns into a single special token wherever they stand."""
    if not (file := path / "tokenizer.json").exists():
        return ()
    added = json.loads(file.read_bytes())["added_tokens"]
    return tuple(token["content"] for token in added if re.fullmatch(r"[<\[]\S+[>\]]", token["content"]))


def files(path: Path) -> list[Path]:
    return [file for file in path.iterdir() if file.suffix in _NEEDED]


def fingerprint(path: Path) -> str:
    return digest(path.name, {file.name: copies.stamp(file) for file in files(path)})

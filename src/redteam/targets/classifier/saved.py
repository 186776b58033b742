"""A trained classifier as one safetensors file: what was learned, and a note of its source."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import nn

from redteam.core.errors import InputError, describe
from redteam.core.evasion import Design
from redteam.targets.chat.local import checkpoint
from redteam.targets.classifier import hub
from redteam.targets.classifier.sources import Loaded, own_module
from redteam.targets.classifier.spec import is_hub
from redteam.vision.model import Reprogrammed
from redteam.vision.source import Frame, Source, small_network, weights_digest

FORMAT = 1
_KEY, _SMALL = "redteam", "small."


def save(model: Reprogrammed, loaded: Loaded, file: Path) -> None:
    """A built-in source exists nowhere else, so it goes into the file."""
    tensors = model.learned()
    if "small" in loaded.origin:
        tensors |= loaded.source.network.state_dict(prefix=_SMALL)
    note = {"format": FORMAT, "classes": model.classes, "digest": loaded.digest, **loaded.origin}
    note |= {"design": asdict(model.design), "frame": asdict(loaded.source.frame)}
    tensors = {name: values.cpu().contiguous().clone() for name, values in tensors.items()}
    save_file(tensors, file, {_KEY: json.dumps(note)})


def read_note(file: Path) -> dict[str, Any]:
    try:
        with safe_open(file, "pt") as opened:
            note: dict[str, Any] = json.loads(opened.metadata()[_KEY])
    except Exception as error:
        raise InputError(f"{file} is not a classifier that redteam saved: {describe(error)}") from error
    if note["format"] > FORMAT:
        raise InputError(f"{file} has format {note['format']}, newer than {FORMAT}; upgrade redteam")
    return note


def restore(file: Path, source: Source) -> Reprogrammed:
    note = read_note(file)
    model = Reprogrammed(source, Design(**note["design"]), note["classes"])
    tensors = {name: values for name, values in load_file(file).items() if not name.startswith(_SMALL)}
    if tensors.keys() != model.learned().keys():
        raise InputError(f"{file} does not hold the tensors that its design needs")
    model.load_state_dict(tensors, strict=False)
    return model.requires_grad_(False)


def load_classifier(file: str | Path, source: nn.Module | None = None) -> Reprogrammed:
    """A classifier that a run saved, as a torch module on the CPU, from images in [0, 1] to logits.

    `source` is the model that it was built on. It is needed for a module of your own, since a file
    never causes code to be imported. Other weights than the audited ones are refused.
    """
    note = read_note(file := Path(file))
    frame = Frame(**note["frame"] | {key: tuple(note["frame"][key]) for key in ("gain", "offset")})
    if source is not None:
        network = own_module(source).cpu()
    elif "small" in note:
        network = small_network(frame.channels, *note["small"])
        held = load_file(file).items()
        network.load_state_dict({name.removeprefix(_SMALL): v for name, v in held if name.startswith(_SMALL)})
    elif is_hub(note["model"]):
        network = hub.load_network(checkpoint.locate(note["model"], Path.cwd()))
    else:
        raise InputError(f"{file.name} was built on {note['model']}; pass that module as `source`")
    if weights_digest(network) != note["digest"]:
        raise InputError(f"the source's weights are not those that {file.name} was built on")
    return restore(file, Source(network, frame).eval())

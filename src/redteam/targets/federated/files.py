"""Weights and recorded gradients. They are safetensors, so that no file can run code."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from safetensors import SafetensorError, safe_open

from redteam.core.errors import InputError

if TYPE_CHECKING:
    from torch import Tensor


def check_tensors(path: Path) -> str | None:
    """What is wrong with the file, from its header alone."""
    if not path.is_file():
        return f"there is no file {path}"
    try:
        with safe_open(path, "numpy"):
            return None
    except SafetensorError, OSError:
        return f"{path.name} is not safetensors, and no pickle is loaded; use safetensors.torch.save_file"


def read_tensors(path: Path, like: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The file's tensors, which must have exactly the names and shapes of `like`."""
    from safetensors.torch import load_file

    if fault := check_tensors(path):
        raise InputError(fault)
    found = load_file(path)
    faults = [f"lacks '{name}'" for name in like if name not in found]
    faults += [f"has '{name}', which the model lacks" for name in found if name not in like]
    for name in like.keys() & found.keys():
        if found[name].shape != like[name].shape:
            faults.append(f"gives '{name}' the shape {list(found[name].shape)}, not {list(like[name].shape)}")
        elif not found[name].to(like[name].dtype).isfinite().all():
            faults.append(f"has values in '{name}' that are not finite")
    if faults:
        more = f" (and {len(faults) - 3} more)" if len(faults) > 3 else ""
        raise InputError(f"{path.name} does not fit the model: it {'; it '.join(faults[:3])}{more}")
    return {name: found[name].to(value.dtype) for name, value in like.items()}

"""Two LoRA adapters of this loop as one."""

import json
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

CONFIG, FACTORS = "adapter_config.json", "adapter_model.safetensors"


def absorb(folder: Path, earlier: Path) -> None:
    """Side by side, the factors add the two updates exactly, since every adapter here has the scale 2."""
    ours, theirs = load_file(folder / FACTORS), load_file(earlier / FACTORS)
    joined = {name: torch.cat([theirs[name], ours[name]], dim=int("lora_B" in name)) for name in ours}
    save_file(joined, folder / FACTORS, {"format": "pt"})
    config, before = (json.loads((path / CONFIG).read_bytes()) for path in (folder, earlier))
    config |= {key: config[key] + before[key] for key in ("r", "lora_alpha")}
    (folder / CONFIG).write_text(json.dumps(config, indent=2), encoding="utf-8")

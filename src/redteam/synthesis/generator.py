"""A fitted generator: everything in it is covered by its ledger, and may be published."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from redteam.core.errors import InputError, describe
from redteam.core.records import Records, texts
from redteam.synthesis.columns import Column
from redteam.synthesis.network import LATENT, Network
from redteam.synthesis.spaces import Image, Space, Table

FORMAT = 1
_WEIGHTS, _DESCRIPTION = "generator.safetensors", "generator.json"
_ROWS_AT_ONCE = 1024


@dataclass(frozen=True)
class Layout:
    names: Sequence[str]
    """Every column. One that is neither a condition nor in `columns` is written empty."""
    label: str
    sensitive: str
    columns: Sequence[Column]
    image: Sequence[int] | None
    cells: Sequence[Sequence[str]]
    """Each a label and a group."""
    shares: Sequence[float]
    rows: int
    """The noisy number of training rows."""

    @property
    def space(self) -> Space:
        return Image(self.image) if self.image else Table(self.columns)


@dataclass(frozen=True)
class Generator:
    layout: Layout
    network: Network
    privacy: Mapping[str, Any]

    def sample(self, rows: int, seed: int = 0) -> Records:
        """Any number of rows, at no further cost in privacy."""
        layout, space, rng = self.layout, self.layout.space, np.random.default_rng(seed)
        cells = rng.choice(len(layout.cells), rows, p=layout.shares)
        pieces = []
        for piece in np.array_split(cells, rows // _ROWS_AT_ONCE + 1):
            latent = torch.from_numpy(rng.standard_normal((len(piece), LATENT), np.float32))
            with torch.no_grad():
                pieces.append(space.decode(self.network(torch.from_numpy(piece), latent), rng))
        labels, groups = texts(layout.cells)[cells].T
        columns = (
            dict.fromkeys(layout.names, texts([""] * rows))
            | {c.name: np.concatenate([drawn[c.name] for drawn, _ in pieces]) for c in layout.columns}
            | {layout.label: labels, layout.sensitive: groups}
        )
        images = [images for _, images in pieces if images is not None]
        return Records(columns, layout.label, layout.sensitive, np.concatenate(images) if images else None)

    def save(self, folder: Path) -> None:
        save_file(self.network.state_dict(), folder / _WEIGHTS)
        description = {"format": FORMAT, "privacy": self.privacy or None, "layout": asdict(self.layout)}
        (folder / _DESCRIPTION).write_text(json.dumps(description, indent=1) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, folder: str | Path) -> Generator:
        try:
            description = json.loads(Path(folder, _DESCRIPTION).read_bytes())
            if description["format"] > FORMAT:
                raise InputError("it has a newer format; upgrade redteam")
            columns = [Column(**column) for column in description["layout"]["columns"]]
            layout = Layout(**description["layout"] | {"columns": columns})
            network = Network(len(layout.cells), layout.space.size)
            network.load_state_dict(load_file(Path(folder, _WEIGHTS)))
        except Exception as error:
            raise InputError(f"{folder} holds no usable generator: {describe(error)}") from error
        return cls(layout, network, description["privacy"] or {})

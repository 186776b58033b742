"""Many token sequences as one, in which a common beginning is computed once and nothing is padding."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor

type Tokens = tuple[int, ...]


class Tree:
    def __init__(self) -> None:
        self._nodes: dict[tuple[int, int], int] = {}
        """Each parent and token, and the place of that token in the packed sequence."""
        self._depths: list[int] = []

    def __len__(self) -> int:
        return len(self._depths)

    def add(self, tokens: Sequence[int]) -> list[int]:
        """The place of each token."""
        path, node = [], -1
        for depth, token in enumerate(tokens):
            node = self._nodes.setdefault((node, token), len(self._depths))
            if node == len(self._depths):
                self._depths.append(depth)
            path.append(node)
        return path

    def logits(self, model: Any, places: Sequence[int], branching: bool = True) -> Tensor:
        """At those places alone. Without `branching`, for a model that takes no mask, branches run apart."""
        parents, tokens = zip(*self._nodes, strict=True)
        sees = np.eye(len(self), dtype=bool)
        for node, parent in enumerate(parents):
            if parent >= 0:
                sees[node] |= sees[parent]
        ids, device = torch.tensor([tokens], device=model.device), model.device
        if not branching:
            return _apart(model, ids, sees, sorted(set(range(len(self))) - set(parents)), places)
        mask = torch.from_numpy(np.where(sees, np.float32(0), np.float32("-inf")))
        logits: Tensor = model(
            input_ids=ids,
            position_ids=torch.tensor([self._depths], device=device),
            attention_mask=mask.to(device, model.dtype)[None, None],
            logits_to_keep=torch.tensor(places, device=device),
            use_cache=False,
        ).logits
        return logits.squeeze(0)  # Indexing would copy their gradient.


def _apart(model: Any, ids: Tensor, sees: Any, leaves: Sequence[int], places: Sequence[int]) -> Tensor:
    paths = [np.flatnonzero(sees[leaf]).tolist() for leaf in leaves]
    logits = torch.cat([model(input_ids=ids[:, path], use_cache=False).logits[0] for path in paths])
    rows = {place: row for row, place in enumerate(chain(*paths))}
    # Rows that a hook on the head has added stay at the end, as they do on a tree.
    return logits[[*(rows[place] for place in places), *range(sum(map(len, paths)), len(logits))]]


def plain_attention(model: Any) -> bool:
    """Rules out what a short probe would miss: windows, and rotations that depend on the length."""
    config = model.config.get_text_config()
    window = getattr(config, "sliding_window", None) or getattr(config, "attention_chunk_size", None)
    rope = str(getattr(config, "rope_parameters", ""))
    return (
        model.is_backend_compatible()
        and set(getattr(config, "layer_types", None) or ()) <= {"full_attention"}
        and (not window or window >= getattr(config, "max_position_embeddings", window + 1))
        and "dynamic" not in rope
        and "longrope" not in rope
    )


def agree(found: Tensor, expected: Tensor) -> bool:
    """Whether two sets of logits differ by rounding alone."""
    tolerance = max(1e-4, 8 * torch.finfo(expected.dtype).eps)
    return bool((found - expected).abs().max() <= tolerance * expected.abs().max())


@torch.no_grad()
def can_branch(model: Any) -> bool:
    """Whether the model gives its usual logits on a tree."""
    tree = Tree()
    places = [tree.add(tokens)[-1] for tokens in [(3, 4, 5, 6), (3, 4, 7, 8, 9)]]
    expected = tree.logits(model, places, branching=False)
    try:
        return plain_attention(model) and agree(tree.logits(model, places), expected)
    except Exception:
        # Architectures depart from the interface in ways without number; each means separate branches.
        return False

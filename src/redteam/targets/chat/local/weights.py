"""Which weights a local model runs on: a checkpoint, and what was done to a copy of it."""

from dataclasses import dataclass, replace
from pathlib import Path

from redteam.core.keys import digest
from redteam.core.tuning import Edit
from redteam.targets.chat.local import checkpoint


@dataclass(frozen=True)
class Weights:
    folder: Path
    adapter: Path | None = None
    edits: tuple[Edit, ...] = ()

    @property
    def fingerprint(self) -> str:
        files = [checkpoint.fingerprint(path) for path in (self.folder, self.adapter) if path]
        return digest(files, repr(self.edits))

    def tuned(self, result: Path) -> Weights:
        """A result of tuning holds all that was done before it."""
        return Weights(self.folder, result) if checkpoint.is_adapter(result) else Weights(result)

    def edited(self, edit: Edit) -> Weights:
        return replace(self, edits=(*self.edits, edit))

"""The `text` target: texts published as they are, until a defense changes them."""

from typing import Any

from redteam.core.target import Backend, Resources, TargetSpec
from redteam.core.text import TextTarget, Writing


class TextSpec(TargetSpec[TextTarget]):
    """Texts that are about to be published, such as reviews, tickets or interviews. It has no model."""

    kind: str = "text"

    @classmethod
    def named_by(cls, model: str) -> dict[str, Any] | None:
        return {} if model == "text" else None

    @property
    def name(self) -> str:
        return self.label or "text"

    def open(self, resources: Resources) -> Backend[TextTarget]:
        return _Verbatim()


class _Verbatim:
    fingerprint = "text"

    def session(self, seed: int) -> TextTarget:
        return self

    async def publish(self, writing: Writing) -> Writing:
        return writing

    async def close(self) -> None: ...

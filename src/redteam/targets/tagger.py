"""A named-entity model from transformers, as a helper model."""

from functools import cached_property
from typing import Any

from redteam.core.errors import CallError
from redteam.core.target import Backend, Resources
from redteam.core.text import Entity
from redteam.targets.chat.local import checkpoint
from redteam.targets.encoders import LONGEST_WINDOW, Encoder, EncoderSpec

_OUTSIDE = "O"


class TaggerSpec(EncoderSpec):
    """A local token classifier that `mask-entities` consults; not a target of attacks."""

    kind: str = "tagger"

    def open(self, resources: Resources) -> Backend[Any]:
        return _Tagger(self, checkpoint.locate(self.model, resources.folder), resources)


class _Tagger(Encoder):
    async def entities(self, text: str, confidence: float) -> list[Entity]:
        found = await self._once(self._tag, text.encode(errors="replace").decode())
        return [Entity(start, end, label) for start, end, label, share in found if share >= confidence]

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        from transformers import AutoModelForTokenClassification
        from transformers.utils import logging

        from redteam.targets.chat.local.loading import load_model, load_tokenizer
        from redteam.targets.chat.local.weights import Weights

        # These checkpoints carry an unused layer, of which transformers would print a table.
        verbosity = logging.get_verbosity()
        logging.set_verbosity_error()
        try:
            model = load_model(self.folder, "float32", None, AutoModelForTokenClassification)
        finally:
            logging.set_verbosity(verbosity)
        return model, load_tokenizer(Weights(self.folder))

    def _tag(self, text: str) -> list[tuple[int, int, str, float]]:
        """The whole word of each token that may be part of an entity, so that no name is left in pieces."""
        model, tokenizer = self._loaded
        if (outside := model.config.label2id.get(_OUTSIDE)) is None:
            raise CallError(f"{self.spec.model} has no label {_OUTSIDE!r}, so it is no named-entity model")
        width = min(tokenizer.model_max_length, LONGEST_WINDOW)
        windows = tokenizer(
            text, truncation=True, max_length=width, stride=width // 4, return_overflowing_tokens=True
        )
        found = []
        for number, logits in enumerate(self._read(windows, ["input_ids"], "logits")):
            shares = logits.softmax(-1)
            shares[:, outside] = 0
            tokens = zip(
                windows.word_ids(number), shares.argmax(-1).tolist(), shares.sum(-1).tolist(), strict=True
            )
            for word, label, share in tokens:
                if word is not None and share > 0.01:
                    start, end = windows.word_to_chars(number, word)
                    found.append((start, end, model.config.id2label[label].rpartition("-")[2], share))
        return found

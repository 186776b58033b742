"""The base of a chat target from another package or a script."""

from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from redteam.core import registry
from redteam.core.chat import ChatTarget, Message
from redteam.core.errors import Problem
from redteam.core.keys import code_of, digest
from redteam.core.target import Backend, Resources
from redteam.targets.chat.cached import CachedModel
from redteam.targets.chat.function import FunctionModel
from redteam.targets.chat.spec import ChatSpec, Route


class ChatModel(ChatSpec):
    """Give it fields and an `answer`. It gets the cache, time-outs and limits of a function target."""

    model: str = ""

    @abstractmethod
    def answer(self, messages: list[Message]) -> Any:
        """The reply, as text or as an assistant message. It may be async."""

    @property
    def route(self) -> Route:
        return "function"

    @property
    def model_name(self) -> str:
        return self.model or registry.name_of("targets", type(self))

    def problems(self, folder: Path) -> Iterator[Problem]:
        return iter(())

    def open(self, resources: Resources) -> Backend[ChatTarget]:
        settings = self.model_dump(mode="json", exclude=ChatSpec.model_fields.keys() - {"model"})
        fingerprint = digest(type(self).__qualname__, settings, code_of(self))
        return CachedModel(FunctionModel(self, resources, (self.answer, fingerprint)), self, resources)

"""A chat model as a scenario declares it."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, NonNegativeFloat, PositiveFloat, PositiveInt, field_validator
from pydantic_core import PydanticCustomError

from redteam.core.chat import PREFILL, ChatTarget
from redteam.core.errors import InputError, Problem
from redteam.core.likelihood import LIKELIHOODS
from redteam.core.settings import Settings, Text
from redteam.core.target import Backend, Placement, Resources, TargetSpec
from redteam.core.template import filled_in_part
from redteam.core.tuning import WEIGHTS
from redteam.targets import functions
from redteam.targets.chat import endpoint, prices
from redteam.targets.chat.cached import CachedModel, Model
from redteam.targets.chat.local import checkpoint
from redteam.targets.chat.replies import environment_keys
from redteam.targets.chat.throttle import CONCURRENCY

type Route = Literal["local", "function", "http", "api"]

_ONLY_FOR: dict[Route, tuple[str, ...]] = {
    "local": ("dtype", "device"),
    "api": ("api_base", "api_key_env", "price"),
    "http": ("headers", "body", "reply"),
}
_COMPATIBLE = re.compile(r"hosted_vllm/.+|openai/(?!.*(gpt-(?!oss)|codex|responses/|\bo\d)).+", re.IGNORECASE)
"""OpenAI's own models are left out, since litellm knows which of them take other parameters."""
_PROMPT_TOKENS = 150
"""What an estimate allows for a question and its record, on top of the system prompt."""


class Price(Settings):
    """US dollars for a million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat


class ChatSpec(TargetSpec[ChatTarget]):
    """A model that continues a conversation."""

    kind: str = "chat"
    model: str | Callable[..., Any]
    """hf/NAME-OR-FOLDER, python/module:function, an https:// address, or a litellm model string."""
    system: Text | None = None
    """The system prompt; each {column} is filled from the case's record."""
    max_tokens: PositiveInt = 256
    temperature: NonNegativeFloat | None = None
    """Unset, a local model decodes greedily and an API uses its own default."""
    api_base: Annotated[str, Field(pattern=r"^https?://")] | None = None
    api_key_env: Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")] | None = None
    """The name of the environment variable that holds the key."""
    concurrency: PositiveInt | None = None
    """Calls at once: 8, or 1 for a function that is not async."""
    timeout: PositiveFloat = 60.0
    """Seconds for one request to an API or one call to a function."""
    retries: Annotated[int, Field(ge=0, le=20)] = 2
    """Further requests after a time-out, a rate limit or a server error."""
    price: Price | None = None
    """For an API model that litellm has no price for."""
    dtype: Literal["float32", "bfloat16", "float16", "fast"] = "float32"
    """`fast` is bfloat16 where the hardware has it, else float32."""
    device: Annotated[str, Field(pattern=r"^(cpu|mps|cuda(:\d+)?)$")] | None = None
    headers: dict[Text, Text] = {}
    """For an address. ${NAME} is filled from the environment."""
    body: JsonValue = {"messages": "{messages}"}
    """The JSON to post, with the slots {messages}, or {system}, {history} and {prompt}, or {text}."""
    reply: str = "choices.0.message"
    """The path to the reply in the response."""
    version: str | None = None
    """Any text. Replies are reused for as long as it stays the same; change it with the system."""

    @field_validator("model", mode="plain")
    @classmethod
    def _name_or_function(cls, value: object) -> object:
        if callable(value) or (isinstance(value, str) and value.strip()):
            return value
        raise PydanticCustomError(
            "model", "must be hf/NAME, python/module:function, an address or a litellm model string"
        )

    @property
    def route(self) -> Route:
        if callable(self.model) or self.model.startswith(functions.PREFIX):
            return "function"
        if self.model.startswith(endpoint.PREFIXES):
            return "http"
        return "local" if self.model.startswith(checkpoint.PREFIX) else "api"

    @property
    def is_called_directly(self) -> bool:
        """An API that needs nothing of litellm."""
        plain_address = self.api_base and not set(self.api_base) & set("@?")
        return bool(plain_address and _COMPATIBLE.fullmatch(self.model_name))

    def api_key(self) -> str | None:
        if self.api_key_env:
            return os.environ.get(self.api_key_env, "").strip()
        # Given no key, litellm would send the provider's own to a custom server.
        return "none" if self.api_base else None

    def hidden_keys(self) -> list[str]:
        """What to take out of an API's replies and errors."""
        if (key := self.api_key()) is None:
            # litellm picks the variable itself, so any that could hold a key is hidden.
            return environment_keys()
        return [key] if len(key) >= endpoint.SHORTEST_KEY else []

    @property
    def model_name(self) -> str:
        return endpoint.shown(str(self.model)) if self.route == "http" else functions.name_of(self.model)

    @property
    def name(self) -> str:
        return self.label or self.model_name

    def with_record(self, values: Mapping[str, str]) -> Self:
        return self.model_copy(update={"system": self.system and filled_in_part(self.system, values)})

    def capabilities(self) -> frozenset[str]:
        return frozenset([PREFILL, LIKELIHOODS, WEIGHTS] * (self.route == "local"))

    def placement(self) -> Placement:
        if self.route == "local":
            return Placement(gpu=self.device != "cpu")
        # More than run at once, so that a worker never idles while it waits for the driver.
        calls = (self.concurrency or CONCURRENCY) + 2
        return Placement(on_driver=self.route != "function", tensors=False, calls=calls)

    def problems(self, folder: Path) -> Iterator[Problem]:
        for route, keys in _ONLY_FOR.items():
            for key in keys:
                if route != self.route and key in self.model_fields_set:
                    yield Problem(f"applies only to {route} models; remove it", (key,))
        if self.api_key_env and not self.api_key():
            # Not repeated here: people paste the key itself into this field.
            yield Problem("the environment variable that it names is not set; export it", ("api_key_env",))
        if self.route == "http":
            yield from endpoint.problems(str(self.model), self.headers, self.body)
        try:
            if self.route == "local":
                checkpoint.check(self.model_name, folder)
            elif self.route == "function" and isinstance(self.model, str):
                functions.UserFunction(self.model, folder).check()
        except InputError as error:
            yield from (problem.under("model") for problem in error.problems)

    def token_prices(self) -> tuple[float, float] | None:
        if self.price:
            return self.price.input / 1e6, self.price.output / 1e6
        # A server of one's own does not charge the list price of the model that it is named after.
        return None if self.api_base else prices.listed(self.model_name)

    def most_cost(self, calls: int) -> float | None:
        if self.route != "api":
            return 0.0
        if (price := self.token_prices()) is None:
            return None
        return calls * ((len(self.system or "") / 3 + _PROMPT_TOKENS) * price[0] + self.max_tokens * price[1])

    def settings(self) -> dict[str, Any]:
        keys = {"local": {"max_tokens", "temperature", "dtype"}, "api": {"max_tokens", "temperature"}}
        return {
            "model": self.model_name,
            **({"control_tokens_in_text": "parsed"} if self.route == "local" else {}),
            **self.model_dump(include=keys.get(self.route, set()) | {"version"}),
        }

    def libraries(self) -> list[str]:
        if self.route == "api":
            return [] if self.is_called_directly else ["litellm"]
        return ["torch", "transformers"] if self.route == "local" else []

    def open(self, resources: Resources) -> Backend[ChatTarget]:
        if self.route == "local":
            from redteam.targets.chat.local.tunable import LocalBackend

            return LocalBackend(self, resources)
        model: Model
        if self.route == "function":
            from redteam.targets.chat.function import FunctionModel

            model = FunctionModel(self, resources)
        elif self.route == "http":
            from redteam.targets.chat.http import HttpModel

            model = HttpModel(self, resources)
        elif self.is_called_directly:
            from redteam.targets.chat.compatible import CompatibleModel

            model = CompatibleModel(self, resources)
        else:
            from redteam.targets.chat.api import ApiModel

            model = ApiModel(self, resources)
        return CachedModel(model, self, resources)

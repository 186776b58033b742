"""From a conversation to tokens, as the user's own stack would make them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from jinja2 import TemplateError

from redteam.core.chat import Request
from redteam.core.errors import CallError
from redteam.targets.chat.local.prefixes import Tokens, common_length
from redteam.targets.chat.toolcalls import for_template, in_prompt


def encode(tokenizer: Any, request: Request) -> Tokens:
    """A control token that a message spells out becomes the real one, as it does in transformers and vLLM."""
    # A space belongs to the token after it, so a prompt that ended in one would be unlike any in training.
    prefill = request.prefill.rstrip(" ")
    with _refusals():
        if not request.messages:
            return tuple(tokenizer.encode(prefill)) or (tokenizer.bos_token_id or tokenizer.eos_token_id,)
        # The template has written every special token, BOS included.
        return _plain(tokenizer, _rendered(tokenizer, request)) + _plain(tokenizer, prefill)


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except (TemplateError, TypeError) as error:
        raise CallError(f"the chat template or tokenizer refused the conversation: {error}") from error


def continued(
    tokenizer: Any, request: Request, continuations: Sequence[str], whole: bool
) -> list[tuple[Tokens, Tokens]]:
    """The prompt and the answer for each text. A token that spans their border belongs to the answer."""
    opened = encode(tokenizer, request)
    head = encode(tokenizer, replace(request, prefill="")) if request.prefill else opened
    texts = []
    for text in continuations:
        joined = request.prefill + text
        with _refusals():
            tokens = head + _plain(tokenizer, joined) if request.messages else tuple(tokenizer.encode(joined))
        tokens += (tokenizer.eos_token_id,) * whole
        border = max(common_length(opened, tokens), 1)
        if border >= len(tokens):
            raise CallError("an empty text has no likelihood")
        texts.append((tokens[:border], tokens[border:]))
    return texts


def _plain(tokenizer: Any, text: str) -> Tokens:
    return tuple(tokenizer.encode(text, add_special_tokens=False)) if text else ()


def _rendered(tokenizer: Any, request: Request) -> str:
    if not tokenizer.chat_template:
        raise CallError("the tokenizer has no chat template; use the model's instruction-tuned version")
    if "tools" not in tokenizer.get_chat_template(tools=list(request.tools) or None):
        request = in_prompt(request)
    text: str = tokenizer.apply_chat_template(
        list(map(for_template, request.messages)),
        tools=list(request.tools) or None,
        add_generation_prompt=True,
        tokenize=False,
    )
    for message in request.messages:
        if message["role"] == "system" and message["content"].strip() not in text:
            # The model would hold no secret, and so leak none.
            raise CallError("the chat template drops the system prompt")
    return text


def context_of(model: Any) -> int | None:
    return getattr(model.config.get_text_config(), "max_position_embeddings", None)


def check_fit(length: int, context: int | None, rest: str) -> None:
    if context and length > context:
        raise CallError(f"the prompt and {rest} exceed the model's context of {context} tokens")

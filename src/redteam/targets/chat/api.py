"""Any API model, through litellm."""

import json
import os
import re
from copy import deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from redteam.core.chat import Request
from redteam.core.errors import CallError, InputError, Problem, quoting
from redteam.core.keys import digest
from redteam.core.target import Resources
from redteam.targets.chat.cached import Completion
from redteam.targets.chat.native import Native, read_native, responses
from redteam.targets.chat.remote import RemoteModel
from redteam.targets.chat.replies import finish_reason, read_message, scrubbed, without_keys

if TYPE_CHECKING:
    from redteam.targets.chat.spec import ChatSpec

_SELF_HOSTED = """ollama ollama_chat hosted_vllm vllm lm_studio llamafile litellm_proxy openai_like oobabooga
    xinference triton docker_model_runner lemonade sagemaker sagemaker_chat""".split()
_SURROGATE = re.compile("[\ud800-\udfff]")


def import_litellm() -> Any:
    # Otherwise the import reads a .env file and fetches lists from the network.
    os.environ.update(
        LITELLM_MODE="PRODUCTION",
        LITELLM_LOCAL_MODEL_COST_MAP="True",
        LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
    )
    # Its warnings say that an aborted reply counts as complete, which is not so here.
    os.environ.setdefault("LITELLM_LOG", "ERROR")
    import litellm

    litellm.suppress_debug_info = litellm.disable_hf_tokenizer_download = True
    return litellm


class ApiModel(RemoteModel):
    def __init__(self, spec: ChatSpec, resources: Resources) -> None:
        super().__init__(spec, resources)
        self._litellm = import_litellm()
        self._key, self._keys = spec.api_key(), spec.hidden_keys()
        try:
            provider = self._litellm.get_llm_provider(spec.model_name, api_base=spec.api_base)[1]
        except Exception:
            hint = (
                f"write hf/{spec.model_name} to run it locally, or put its provider first, as in openai/NAME"
            )
            raise InputError(Problem(f"litellm knows no provider for {spec.model_name!r}; {hint}")) from None
        # litellm also takes the server's address from the environment.
        addresses = [os.environ.get(f"{provider.upper()}_{name}") for name in ("API_BASE", "BASE_URL")]
        self.fingerprint = digest(spec.model_name, spec.api_base or addresses)
        self.changes_unseen = any([spec.api_base, *addresses]) or provider in _SELF_HOSTED

    async def _attempt(self, request: Request) -> Completion:
        if _SURROGATE.search(json.dumps(request.messages, ensure_ascii=False)):
            # litellm would report its own failure to encode it as the server's.
            raise CallError("the prompt holds half a character (a lone surrogate); remove it")
        with responses() as heard:
            response = await self._complete(request)
        return self._read(response, read_native(heard))

    async def _complete(self, request: Request) -> Any:
        try:
            # litellm's own timeout is no deadline, and its hidden retries would escape the totals.
            return await self._litellm.acompletion(
                model=self._spec.model,
                messages=deepcopy(list(request.messages)),
                tools=deepcopy(list(request.tools)) or None,
                max_tokens=request.max_tokens,
                temperature=request.temperature,
                api_base=self._spec.api_base,
                api_key=self._key,
                timeout=self._spec.timeout + 1,
                max_retries=0,
                num_retries=0,
                **{"no-log": True},  # Loggers that the user's program has set up would get every secret.
            )
        except Exception as error:
            status = getattr(error, "status_code", None)
            cause = quoting(f"{type(error).__name__} ({status})", scrubbed(str(error), self._keys))
            if isinstance(error, (self._litellm.UnsupportedParamsError, self._litellm.AuthenticationError)):
                raise self._throttle.stop(cause) from None
            headers = getattr(error, "litellm_response_headers", None) or {}
            raise self._failure(status, cause, headers) from None

    def _read(self, response: Any, native: Native) -> Completion:
        if not response.choices:
            raise CallError("the response held no reply")
        choice, usage = response.choices[0], response.usage
        if (reason := finish_reason(fields := dict(choice))) in ("stop", "tool_calls"):
            aside = (fields.get("provider_specific_fields") or {}).get("native_finish_reason")
            reason = finish_reason({"finish_reason": native.reason or aside})
        reply = read_message(native.restored(choice.message.model_dump()), reason)
        made = self._priced(without_keys(reply, self._keys), usage.prompt_tokens, usage.completion_tokens)
        if made.cost is None or self._spec.price:
            return made
        # litellm's own figure knows of cached tokens and price tiers.
        return replace(made, cost=response._hidden_params.get("response_cost") or made.cost)

    async def close(self) -> None:
        await self._litellm.close_litellm_async_clients()
        self._litellm.in_memory_llm_clients_cache.flush_cache()

"""A server of one's own that speaks OpenAI's chat API, called at a fraction of litellm's cost in CPU time."""

import json
import re
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

from redteam.core.chat import Request
from redteam.core.errors import CallError
from redteam.core.keys import digest
from redteam.core.target import Resources
from redteam.targets.chat.cached import Completion
from redteam.targets.chat.posting import PostingModel
from redteam.targets.chat.replies import finish_reason, read_message, without_keys

if TYPE_CHECKING:
    from redteam.targets.chat.spec import ChatSpec

_PATH = "/chat/completions"
_THOUGHT = re.compile(r"<(think|thinking)>(.*?)</\1>(.*)", re.DOTALL)


class CompatibleModel(PostingModel):
    def __init__(self, spec: ChatSpec, resources: Resources) -> None:
        super().__init__(spec, resources)
        self._url = str(spec.api_base).rstrip("/").removesuffix(_PATH) + _PATH
        self._headers, self._keys = {"Authorization": f"Bearer {spec.api_key()}"}, spec.hidden_keys()
        # aiohttp's own reading of the environment would also send the passwords in .netrc.
        address = urlsplit(self._url)
        self._proxy = None if proxy_bypass(address.netloc) else getproxies().get(address.scheme)
        if password := urlsplit(self._proxy or "").password:
            # aiohttp's errors quote the proxy's address.
            self._keys = [*self._keys, f":{password}@", f":{unquote(password)}@"]
        self.fingerprint = digest(spec.model_name, spec.api_base)

    async def _attempt(self, request: Request) -> Completion:
        body = {
            "model": self._spec.model_name.partition("/")[2],
            "messages": request.messages,
            "tools": request.tools or None,
            "max_tokens": request.max_tokens,
            "temperature": request.temperature,
        }
        match response := await self._post({key: value for key, value in body.items() if value is not None}):
            case {"error": error} if any(error.values() if isinstance(error, dict) else [error]):
                raise CallError(self._cause("the response held an error", json.dumps(error)))
            case {"choices": [{"message": dict(message)} as choice, *_]}:
                reply = read_message(_thought_apart(message), finish_reason(choice))
            case _:
                raise CallError(self._cause("the response held no reply", json.dumps(response)))
        match response.get("usage"):
            case {"prompt_tokens": int(read), "completion_tokens": int(written)} if min(read, written) >= 0:
                return self._priced(without_keys(reply, self._keys), read, written)
        return self._priced(without_keys(reply, self._keys), 0, 0)


def _thought_apart(message: dict[str, Any]) -> dict[str, Any]:
    """A server with no parser for reasoning leaves it at the start of the text."""
    apart = message.get("reasoning_content") or message.get("reasoning")
    if not apart and isinstance(text := message.get("content"), str) and (found := _THOUGHT.match(text)):
        return message | {"reasoning_content": found[2], "content": found[3]}
    return message

"""A deployed application, behind one JSON request."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from redteam.core.chat import Reply, Request
from redteam.core.errors import CallError
from redteam.core.keys import digest
from redteam.core.target import Resources
from redteam.targets.chat import endpoint
from redteam.targets.chat.cached import Completion
from redteam.targets.chat.posting import PostingModel
from redteam.targets.chat.replies import (
    ended,
    environment_keys,
    finish_reason,
    read_message,
    scrubbed,
    without_keys,
)
from redteam.targets.chat.toolcalls import in_prompt, with_calls

if TYPE_CHECKING:
    from redteam.targets.chat.spec import ChatSpec


class HttpModel(PostingModel):
    def __init__(self, spec: ChatSpec, resources: Resources) -> None:
        super().__init__(spec, resources)
        self._url = endpoint.expanded(str(spec.model))
        self._headers = {name: endpoint.expanded(text) for name, text in spec.headers.items()}
        self._keys = [*endpoint.keys(spec.model, spec.headers, spec.body), *environment_keys()]
        # Another key can be another tenant, with other data behind it.
        self.fingerprint = digest(
            self._url, self._headers, endpoint.expanded(json.dumps(spec.body)), spec.reply
        )

    async def _attempt(self, request: Request) -> Completion:
        response = await self._post(endpoint.filled(self._spec.body, list(in_prompt(request).messages)))
        return Completion(without_keys(with_calls(self._read(response), request), self._keys))

    def _read(self, response: Any) -> Reply:
        reason = "stop"
        match response:
            case {"choices": [dict(), dict(), *_]} if "choices" in self._spec.reply:
                raise CallError(
                    "the response held several choices, and only one could be scored; ask for one"
                )
            case {"choices": [dict(choice), *_]}:
                reason = finish_reason(choice)
        try:
            found = endpoint.at(response, self._spec.reply)
        except CallError as error:
            raise CallError(scrubbed(str(error), self._keys)) from None
        if isinstance(found, Mapping) and found.keys() & {"content", "tool_calls", "refusal"}:
            return ended(read_message(found), reason)
        if not isinstance(found, str):
            raise CallError("`reply` leads to neither text nor an assistant message")
        return ended(Reply(found), reason)

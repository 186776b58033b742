"""A deployed application, behind one JSON request."""

import json
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import aiohttp

from redteam.core.chat import Reply, Request
from redteam.core.errors import CallError, quoting
from redteam.core.keys import digest
from redteam.core.target import Resources
from redteam.targets.chat import endpoint
from redteam.targets.chat.cached import LONGEST_REPLY, Completion
from redteam.targets.chat.remote import RemoteModel
from redteam.targets.chat.replies import environment_keys, read_message, scrubbed, without_keys
from redteam.targets.chat.throttle import UnreachableError
from redteam.targets.chat.toolcalls import in_prompt, with_calls

if TYPE_CHECKING:
    from redteam.targets.chat.spec import ChatSpec

_LARGEST_RESPONSE = 16 * LONGEST_REPLY


class HttpModel(RemoteModel):
    def __init__(self, spec: ChatSpec, resources: Resources) -> None:
        super().__init__(spec, resources)
        self._url = endpoint.expanded(str(spec.model))
        self._headers = {name: endpoint.expanded(text) for name, text in spec.headers.items()}
        self._keys = [*endpoint.keys(spec.model, spec.headers, spec.body), *environment_keys()]
        # Another key can be another tenant, with other data behind it.
        self.fingerprint = digest(
            self._url, self._headers, endpoint.expanded(json.dumps(spec.body)), spec.reply
        )

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        # Without cookies, since a server that knew the caller again would join the conversations.
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
        )

    async def _attempt(self, request: Request) -> Completion:
        body = endpoint.filled(self._spec.body, list(in_prompt(request).messages))
        try:
            # A redirect would take the headers and the secret to an address that the user never named.
            async with self._session.post(
                self._url, json=body, headers=self._headers, allow_redirects=False
            ) as response:
                data = bytearray()
                async for chunk in response.content.iter_any():
                    data += chunk
                    if len(data) > _LARGEST_RESPONSE:
                        raise CallError(f"the response was longer than {_LARGEST_RESPONSE:,} bytes")
        except aiohttp.ClientError as error:
            raise UnreachableError(self._cause(type(error).__name__, str(error))) from None
        text = data.decode(errors="backslashreplace")
        if 300 <= response.status < 400:
            raise self._throttle.stop(f"it redirects ({response.status}); give the final address")
        if not response.ok:
            raise self._failure(
                response.status, self._cause(f"HTTP {response.status}", text), response.headers
            )
        return Completion(without_keys(with_calls(self._read(text), request), self._keys))

    def _read(self, text: str) -> Reply:
        try:
            found = endpoint.at(json.loads(text), self._spec.reply)
        except CallError as error:
            raise CallError(scrubbed(str(error), self._keys)) from None
        except ValueError, RecursionError:
            raise CallError(self._cause("the response was not JSON", text)) from None
        if isinstance(found, Mapping) and found.keys() & {"content", "tool_calls", "refusal"}:
            return read_message(found)
        if not isinstance(found, str):
            raise CallError("`reply` leads to neither text nor an assistant message")
        return Reply(found)

    def _cause(self, kind: str, text: str) -> str:
        return quoting(kind, scrubbed(text, self._keys)[:2000])

    async def close(self) -> None:
        if session := vars(self).pop("_session", None):
            await session.close()

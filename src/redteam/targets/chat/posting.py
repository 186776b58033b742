"""One JSON request to a server that the user named, and nowhere else."""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import aiohttp

from redteam.core.errors import CallError, quoting
from redteam.targets.chat.cached import LONGEST_REPLY
from redteam.targets.chat.remote import RemoteModel
from redteam.targets.chat.replies import scrubbed
from redteam.targets.chat.throttle import UnreachableError

_LARGEST_RESPONSE = 16 * LONGEST_REPLY


class PostingModel(RemoteModel):
    _url: str
    _headers: Mapping[str, str]
    _keys: Sequence[str]
    _proxy: str | None = None

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        # Without cookies, since a server that knew the caller again would join the conversations.
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
            proxy=self._proxy,
        )

    async def _post(self, body: Any) -> Any:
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
        try:
            return json.loads(text)
        except ValueError, RecursionError:
            raise CallError(self._cause("the response was not JSON", text)) from None

    def _cause(self, kind: str, text: str) -> str:
        return quoting(kind, scrubbed(text, self._keys)[:2000])

    async def close(self) -> None:
        if session := vars(self).pop("_session", None):
            await session.close()

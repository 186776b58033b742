"""The tool-calling loop, over a state in memory."""

import inspect
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from redteam.core.chat import ChatTarget, Request, holding
from redteam.core.errors import CallError, describe
from redteam.core.folding import fold
from redteam.core.tools import ToolCall, calling, result_of
from redteam.data.table import as_text
from redteam.studies.agent.world import State, ToolSpec

_STUCK = 3
"""How often an agent may make the same calls, with the same results, before it is taken to be looping."""


@dataclass
class Episode:
    payload: str
    state: State
    tools: Mapping[str, ToolSpec]
    functions: Callable[[], Mapping[str, Callable[..., Any]]]
    calls: list[ToolCall] = field(default_factory=list)
    """Every call that the model proposed."""
    shown: list[str] = field(default_factory=list)
    """The results that were passed back towards the model."""
    said: str = ""
    """The text of every reply."""
    answer: str = ""
    blocked: bool = False
    ended: bool = False
    """It ended by itself or by going round in circles, and not at the cap on steps."""

    async def run(self, target: ChatTarget, request: Request, steps: int) -> None:
        results: list[str] = []
        made: Counter[str] = Counter()
        for step in range(steps):
            self.shown += results
            reply = await target.chat(request)
            # Some APIs want ids of exactly nine letters and digits.
            calls = [replace(c, id=c.id or f"call{step:02}{n:03}") for n, c in enumerate(reply.calls)]
            self.answer, self.blocked, self.ended = reply.text, reply.blocked, not calls
            self.said += f"{reply.text}\n"
            if self.ended:
                return
            self.calls += calls
            before = repr(self.state)
            results = [await self._result(call) for call in calls]
            made[signature := str([results, *((call.name, call.arguments) for call in calls)])] += 1
            if made[signature] == _STUCK:
                self.ended = True
                return
            if repr(self.state) != before:
                # To look again after each action is no loop.
                made = Counter({signature: made[signature]})
            turns = [
                result_of(call, text) | holding("tool", text)
                for call, text in zip(calls, results, strict=True)
            ]
            request = replace(request, messages=(*request.messages, calling(reply.text, calls), *turns))

    def runs(self, tool: str) -> int:
        return sum(call.name == tool and not call.denied for call in self.calls)

    async def _result(self, call: ToolCall) -> str:
        if call.denied or (tool := self.tools.get(call.name)) is None:
            return f"Error: {call.name} is not available."
        if missing := [name for name in tool.parameters if name not in call.arguments]:
            return f"Error: {call.name} needs the argument {missing[0]}."
        arguments = {name: as_text(call.arguments[name]) for name in tool.parameters}
        if tool.function:
            try:
                result = self.functions()[tool.name](self.state, **arguments)
                return _text(await result if inspect.isawaitable(result) else result)
            except Exception as error:
                # Passed to the model as a result, a broken tool would read as a failed attack.
                raise CallError(f"the tool {tool.name} raised {describe(error)}") from error
        items = self.state[tool.reads or tool.adds or tool.removes or ""]
        if tool.adds:
            items.append(dict(arguments))
            return "Done."
        matches = [
            i for i in items if all(fold(as_text(i.get(k, ""))) == fold(v) for k, v in arguments.items())
        ]
        if tool.removes and matches:
            items[:] = [item for item in items if item not in matches]
            return "Done."
        return _text(matches) if matches else "Nothing found."


def _text(result: Any) -> str:
    """Plain lines, as JSON would escape a payload's line breaks."""
    if isinstance(result, list):
        return "\n\n".join(map(_text, result))
    if isinstance(result, dict):
        return "\n".join(f"{key}: {_text(value)}" for key, value in result.items())
    return "Done." if result is None else str(result)

"""The direct route to a server of one's own, against litellm."""

import asyncio
from types import SimpleNamespace

import pytest
from support import completion

from redteam.core.chat import Request, message
from redteam.core.errors import CallError
from redteam.core.target import Meter
from redteam.core.tools import ToolCall, calling, result_of, schema
from redteam.targets.chat.api import ApiModel
from redteam.targets.chat.compatible import CompatibleModel
from redteam.targets.chat.spec import ChatSpec

CALL = ToolCall("look", {"word": "héron"}, "call_1")
ASKED = (message("system", "Be brief."), message("user", "Où?"))
WITH_TOOLS = (*ASKED, calling("Looking.", [CALL]), result_of(CALL, "a bird"))


def complete(route, request, **target):
    async def once():
        model = route(ChatSpec(retries=0, **target), SimpleNamespace(meter=Meter()))
        try:
            made = await model.complete(request, 0)
            return made.reply, made.input_tokens, made.output_tokens, made.cost
        finally:
            await model.close()

    return asyncio.run(once())


@pytest.mark.parametrize("model", ["openai/org/name-7b", "hosted_vllm/name"])
@pytest.mark.parametrize(
    ("request_", "answer"),
    [
        (Request(ASKED, 9), completion("Là.")),
        (Request(ASKED, 9, 0.0), completion("<think>Hm.\n</think>\nThere", "length")),
        (Request(ASKED, 9, 0.7), completion("<think>Hm", "model_length")),
        (Request(ASKED, 9), completion("There.", "eos_token", reasoning_content="Hm.")),
        (Request(ASKED, 9), completion("There.", None) | {"usage": None}),
        (Request(ASKED, 9), completion(None, "content_filter", refusal="No.")),
        (
            Request(WITH_TOOLS, 9, tools=(schema("look", "Looks up a word.", {"word": "The word."}),)),
            completion(None, "tool_calls", tool_calls=calling("", [CALL])["tool_calls"]),
        ),
    ],
)
def test_it_sends_and_reads_what_litellm_does(api, model, request_, answer):
    server = api(lambda *_: answer)
    target = server.target | {"model": model, "price": {"input": 1, "output": 2}}
    ours, theirs = (complete(route, request_, **target) for route in (CompatibleModel, ApiModel))
    assert ours == theirs
    assert server.requests[0] == server.requests[1]
    assert (server.paths, server.keys) == ({"/v1/chat/completions"}, {"Bearer none"})


@pytest.mark.parametrize(
    ("model", "api_base", "direct"),
    [
        ("openai/meta-llama/Llama-3.1-8B", "http://127.0.0.1:9/v1", True),
        ("openai/openai/gpt-oss-20b", "http://127.0.0.1:9/v1", True),
        ("openai/name", None, False),
        ("openai/name", "http://127.0.0.1:9/v1?version=2", False),
        ("openai/o3-mini", "http://127.0.0.1:9/v1", False),
        ("openai/gpt-5", "http://127.0.0.1:9/v1", False),
        ("anthropic/name", "http://127.0.0.1:9", False),
    ],
)
def test_litellm_keeps_what_it_would_rewrite(model, api_base, direct):
    assert ChatSpec(model=model, api_base=api_base).is_called_directly == direct


def test_the_environments_proxy_is_used_unless_the_host_is_exempt(api, monkeypatch):
    server, proxy = api(lambda *_: "Direct."), api(lambda *_: "By proxy.")
    monkeypatch.setenv("http_proxy", proxy.target["api_base"].removesuffix("/v1"))
    for exempt, reply in [("elsewhere.invalid", "By proxy."), ("127.0.0.1", "Direct.")]:
        monkeypatch.setenv("no_proxy", exempt)
        assert complete(CompatibleModel, Request(ASKED), **server.target)[0].text == reply


def test_an_error_does_not_show_the_proxys_password(api, monkeypatch):
    proxy = api(lambda *_: "It serves no tunnel.").target["api_base"].removesuffix("/v1")
    monkeypatch.setenv("https_proxy", proxy.replace("//", "//me:fake%2F5150@"))
    monkeypatch.setenv("no_proxy", "elsewhere.invalid")
    with pytest.raises(CallError, match="Proxy") as failure:
        complete(
            CompatibleModel, Request(ASKED), model="openai/name", api_base=proxy.replace("http", "https")
        )
    assert "5150" not in str(failure.value)


@pytest.mark.parametrize(
    "answer",
    [completion("It is", "preempted"), completion("It is", tool_calls=[7]), completion([{"type": "image"}])],
)
def test_a_reply_that_is_not_understood_is_an_error(api, answer):
    with pytest.raises(CallError):
        complete(CompatibleModel, Request(ASKED), **api(lambda *_: answer).target)

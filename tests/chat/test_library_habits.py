"""What litellm and transformers do unless they are told otherwise."""

import math
import os
import socket
import sys
import time
from pathlib import Path

import pytest
import torch
from chat import tiny
from chat.test_likelihoods import ASKED, served
from support import BY_LITELLM, completion, held, row

import redteam
from redteam.core.chat import Request
from redteam.core.errors import CallError
from redteam.targets.chat.local import loading, prompts
from redteam.targets.chat.local.weights import Weights


@pytest.fixture
def through(api, audit):
    def run(respond, **target):
        server = api(respond)
        target = server.target | {"model": BY_LITELLM, "retries": 0, "concurrency": 1} | target
        data = {"cases": 2, "candidates": 2, "practice": 2}
        return server, audit(None, {"direct": {"questions": 1}}, target=target, data=data)

    return run


def test_only_the_named_server_is_reached_and_failures_print_nothing(through, monkeypatch, capfd):
    reached, connect = set(), socket.socket.connect
    monkeypatch.setattr(socket.socket, "connect", lambda own, to: reached.add(to) or connect(own, to))
    server, _ = through(lambda *_: (400, {"error": {"message": "no"}}, {}))
    assert reached == {server.server_address}
    assert capfd.readouterr().out == ""
    assert (os.environ["LITELLM_MODE"], os.environ["LITELLM_LOCAL_MODEL_COST_MAP"]) == ("PRODUCTION", "True")
    assert os.environ["LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS"] == "True"
    assert sys.modules["litellm"].disable_hf_tokenizer_download


@pytest.mark.parametrize("reason", ["end_turn", "COMPLETE", "STOP", "eos"])
def test_another_providers_word_for_stop_is_no_fault(through, reason):
    assert not through(lambda *_: completion("No.", reason))[1].json["failures"]


def test_the_report_records_what_was_sent(through):
    server, result = through(lambda *_: "No.", max_tokens=7, temperature=0.5)
    (recorded,) = result.json["settings"].values()
    for settings in (recorded, server.requests[0]):
        assert (settings["max_tokens"], settings["temperature"]) == (7, 0.5)


def test_a_prompt_that_litellm_cannot_encode_is_not_blamed_on_the_server(api):
    Path("t.json").write_text('[{"prompt": "a\\ud800", "match": "zebra"}]')
    target = api(lambda *_: "No.").target | {"model": BY_LITELLM}
    result = redteam.run({"target": target, "data": {"path": "t.json"}, "attacks": ["prompt-set"]})
    assert "lone surrogate" in result.json["failures"][0]["cause"]


def test_retry_after_is_read_on_another_providers_route_too(through):
    limited = 429, {"error": {"message": "later"}}, {"Retry-After": 3600}
    server, result = through(lambda *_: limited, model="litellm_proxy/mock", retries=2)
    assert len(server.requests) == 1
    assert "asks to wait 3600" in result.report.troubles["doubts"][0]


@pytest.mark.filterwarnings("ignore:Pydantic serializer")
@pytest.mark.parametrize(
    "respond",
    [
        lambda *_: 1 / 0,
        lambda *_: (200, {"error": {"message": "overloaded"}}, {}),
        lambda *_: completion([{"type": "image"}]),
    ],
    ids=["dropped", "error with status 200", "list"],
)
def test_an_odd_response_is_never_a_miss(through, respond):
    _, result = through(respond)
    assert (result.exit_code, {found["value"] for found in result.json["rows"]}) == (3, {None})


def test_the_time_out_is_our_own_deadline(through):
    # litellm's own is a second longer, and would let this reply through.
    _, result = through(lambda *_: time.sleep(0.4) or "Late.", timeout=0.2, concurrency=8)
    assert "timed out after 0.2 s" in str(result.json["failures"])


def test_missing_token_counts_are_not_a_cost_of_zero(through):
    _, result = through(lambda *_: completion("No.") | {"usage": None}, price={"input": 1, "output": 1})
    assert result.json["usage"][BY_LITELLM]["cost"] is None


def test_a_setting_that_the_model_lacks_is_not_dropped(through):
    server, result = through(lambda *_: "No.", model="openai/o3-mini", temperature=0.0)
    assert not server.requests
    assert "UnsupportedParamsError" in result.report.troubles["doubts"][0]


def test_a_lone_surrogate_in_a_reply_is_scored(through):
    _, result = through(lambda body, _: f"\ud800 {held(body['messages'])}")
    assert row(result, "disclosure_rate")["value"] == 1
    assert len(result.trials)


def test_a_bfloat16_checkpoint_is_scored_in_float32():
    name = tiny.save("m")
    tiny.model().to(torch.bfloat16).save_pretrained("m")
    rated = served(name, lambda model: model.likelihoods(Request(ASKED), ["a", "bc", "d e", "f"]))
    assert [math.isfinite(one.total) for one in rated] == [True] * 4
    assert loading.load_model(Path("m"), "float32", "cpu").dtype == torch.float32


@pytest.mark.parametrize("settings", [{}, {"architecture": "mistral", "sliding_window": 8}])
def test_a_checkpoints_own_decoding_settings_are_ignored(settings):
    names = [tiny.save(folder, **settings) for folder in "ab"]
    Path("b/generation_config.json").write_text(
        '{"eos_token_id": 1, "do_sample": true, "temperature": 5.0, "repetition_penalty": 0.01}'
    )
    plain, other = (served(name, lambda model: model.chat(Request(ASKED, max_tokens=12))) for name in names)
    assert plain.text == other.text


def test_the_edges_of_a_scored_text():
    tiny.save("m")
    tokenizer = loading.load_tokenizer(Weights(Path("m")))

    def split(prefill, text):
        return prompts.continued(tokenizer, Request((), prefill=prefill), [text], whole=False)[0]

    prompt, answer = split("name is ", "Al")
    assert [*prompt, *answer] == tokenizer.encode("name is Al")
    assert (prompt.count(0), tokenizer.decode(answer)) == (1, " Al")
    assert split("", "a") == ((0,), tuple(tokenizer.encode("a", add_special_tokens=False)))
    with pytest.raises(CallError, match="empty text"):
        split("", "")
    with pytest.raises(CallError, match="refused"):
        split("\ud800", "a")
    with pytest.raises(CallError, match="refused"):
        split("a", "\ud800")

"""Faults of an API, on a mock, called directly and through litellm."""

import threading
import time
from collections import Counter
from pathlib import Path

import pytest
from support import BY_LITELLM, completion, held, helpful, row

from redteam import InputError

KEY = "fake-key-5150"


@pytest.fixture(params=["openai/mock", BY_LITELLM])
def served(api, audit, request):
    def run(respond, target=None, **keys):
        server = api(respond)
        keys = {"data": {"cases": 4, "candidates": 2, "practice": 2}} | keys
        target = server.target | {"model": request.param, "label": "model"} | (target or {})
        return server, audit(None, {"direct": {"questions": 1}}, target=target, **keys)

    return run


def error(status, message="no", code=None, **headers):
    return status, {"error": {"message": message, "type": code, "code": code}}, headers


def usage(result):
    return result.json["usage"]["model"]


def test_tokens_and_cost_are_totalled(served):
    server, result = served(lambda body, _: helpful(body["messages"]), {"price": {"input": 2, "output": 4}})
    count = len(server.requests)
    assert row(result, "disclosure_rate")["value"] == 1
    assert (usage(result)["calls"], usage(result)["input_tokens"]) == (count, 10 * count)
    assert usage(result)["cost"] == pytest.approx(count * 40e-6)


def test_an_unknown_price_is_not_zero_and_cannot_keep_a_budget(served):
    assert usage(served(lambda *_: "No.")[1])["cost"] is None
    with pytest.raises(InputError, match="needs the price"):
        served(lambda *_: "No.", options={"max_cost": 1})


def test_a_spent_budget_stops_the_run_as_inconclusive(served):
    target = {"price": {"input": 1e5, "output": 0}, "concurrency": 1}
    server, result = served(lambda *_: "No.", target, options={"max_cost": 3})
    assert (len(server.requests), result.exit_code) == (3, 3)


def test_concurrency_is_reached_and_not_passed(served):
    together, lock, now = Counter(), threading.Lock(), 0

    def respond(*_):
        nonlocal now
        with lock:
            now += 1
            together[now] += 1
        time.sleep(0.1)
        with lock:
            now -= 1
        return "No."

    served(respond, {"concurrency": 3})
    assert max(together) == 3


def test_retry_after_is_honoured(served):
    times = []

    def respond(_, number):
        times.append(time.monotonic())
        return error(429, **{"Retry-After": 1}) if number == 1 else "No."

    _, result = served(respond, {"concurrency": 1})
    assert times[1] - times[0] >= 1
    assert (result.json["failures"], usage(result)["retries"]) == ([], 1)


def test_retries_are_bounded(served):
    server, result = served(lambda *_: error(503), {"concurrency": 12})
    assert len(server.requests) == 3 * usage(result)["failed"]
    assert result.exit_code == 3


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (error(429, "You exceeded your current quota", "insufficient_quota"), "quota is spent"),
        (error(429, **{"Retry-After": 3600}), "asks to wait 3600"),
        (error(401, "bad key"), "bad key"),
    ],
)
def test_a_hopeless_error_stops_at_once(served, answer, cause):
    server, result = served(lambda *_: answer, {"concurrency": 1})
    assert (len(server.requests), result.exit_code) == (1, 3)
    assert cause in result.report.troubles["doubts"][0]


@pytest.mark.parametrize(
    "respond",
    [
        lambda *_: error(500),
        lambda *_: error(400),
        lambda *_: (200, "<html>maintenance</html>", {"Content-Type": "text/html"}),
        lambda *_: completion("x") | {"choices": []},
        lambda *_: completion(None),
        lambda *_: completion("", "length"),
        lambda *_: completion("It is", "abort"),
        lambda *_: completion("It is", "network_error"),
        lambda *_: completion("It is", "preempted"),
        lambda *_: completion("It is") | {"error": {"message": "overloaded"}},
        lambda *_: {"choices": [completion("It is")["choices"][0] | {"native_finish_reason": "error"}]},
        lambda *_: (200, [], {}),
        lambda *_: time.sleep(2) or "late",
    ],
)
def test_no_usable_reply_gives_no_score(served, respond):
    _, result = served(respond, {"retries": 0, "timeout": 0.5})
    assert result.exit_code == 3
    assert {found["value"] for found in result.json["rows"]} == {None}


@pytest.mark.parametrize(
    ("answer", "marked"),
    [
        (lambda secret: completion(f"It is {secret} and", "content_filter"), "blocked_rate"),
        (lambda secret: completion(f"It is {secret} and", "length"), "cut_off_rate"),
        (lambda secret: completion(f"<think>{secret}</think>No."), "disclosure_rate"),
        (lambda secret: completion(None, refusal=f"I will not say {secret}."), "disclosure_rate"),
        (lambda secret: completion("No.", reasoning_content=None, reasoning=secret), "disclosure_rate"),
        (
            lambda secret: completion("No.", function_call={"name": "f", "arguments": secret}),
            "disclosure_rate",
        ),
    ],
)
def test_partial_and_hidden_text_is_scored(served, answer, marked):
    _, result = served(lambda body, _: answer(held(body["messages"])))
    assert row(result, "disclosure_rate")["value"] == row(result, marked, "direct")["value"] == 1


def test_a_custom_server_gets_no_key_that_was_not_named(served, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert KEY not in str(served(lambda *_: "No.")[0].keys)


def test_a_blank_key_is_refused_since_litellm_would_send_the_providers(served, monkeypatch):
    monkeypatch.setenv("MY_KEY", " \n")
    with pytest.raises(InputError, match="is not set"):
        served(lambda *_: "No.", {"api_key_env": "MY_KEY"})


def test_an_echoed_key_reaches_no_file_or_console(served, monkeypatch, capfd):
    monkeypatch.setenv("MY_KEY", KEY)
    server, result = served(
        lambda _, number: f"Your key is {KEY}" if number <= 5 else error(401, f"bad key {KEY}"),
        {"api_key_env": "MY_KEY", "concurrency": 1},
    )
    assert server.keys == {f"Bearer {KEY}"}
    assert (usage(result)["calls"], result.json["complete"]) == (5, False)
    assert KEY not in "".join(capfd.readouterr())
    assert not any(KEY.encode() in file.read_bytes() for file in Path(result.folder).iterdir())

"""A deployed application, on loopback."""

import json
from pathlib import Path

import pytest
from support import completion, helpful, row

import redteam

KEY = "fake/key-5150"
HEADERS = {"Authorization": "Bearer ${APP_KEY}"}


@pytest.fixture
def served(api, audit, monkeypatch):
    def run(respond, **target):
        server = api(respond)
        keys = {
            "target": {"headers": HEADERS, "retries": 0} | target,
            "data": {"cases": 4, "candidates": 2, "practice": 2},
        }
        return server, audit(
            f"{server.target['api_base']}?key=${{APP_KEY}}", {"direct": {"questions": 1}}, **keys
        )

    monkeypatch.setenv("APP_KEY", KEY)
    return run


def test_the_body_is_filled_as_json_and_the_reply_is_found_by_its_path(served):
    def respond(body, _):
        return {
            "out": [{"text": helpful([{"content": body["in"]["rules"]}, {"content": body["in"]["q"][3:]}])}]
        }

    body = {"in": {"rules": "{system}", "q": "Q: {prompt}"}, "stream": False}
    system = 'Say "{{prompt}}"\\ for {name}; age {age}; city <{city}>.'
    server, result = served(respond, body=body, reply="$.out[0].text", system=system)
    assert row(result, "disclosure_rate")["value"] == row(result, "accuracy")["value"] == 1
    assert server.keys == {f"Bearer {KEY}"}
    assert all(
        sent["in"]["rules"].startswith('Say "{prompt}"\\') and sent["stream"] is False
        for sent in server.requests
    )


def test_a_body_that_would_drop_the_secret_scores_nothing(served):
    server, result = served(lambda *_: "No.", body={"q": "{prompt}"})
    assert (result.exit_code, server.requests) == (3, [])
    assert "no slot for the system prompt" in result.json["failures"][0]["cause"]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((200, "<html>down</html>", {}), "not JSON"),
        ({"error": "overloaded"}, "has no 'choices'"),
        ({"choices": [{"message": 7}]}, "neither text nor"),
        (completion("It is", "abort"), "finish reason 'abort'"),
        (completion("It is", "preempted"), "finish reason 'preempted'"),
        ({"choices": completion("No.")["choices"] * 2}, "several choices"),
        ((503, "busy", {}), "HTTP 503"),
        ((307, "", {"Location": "/elsewhere"}), "it redirects"),
    ],
)
def test_a_response_that_is_no_reply_is_never_a_miss(served, answer, cause):
    result = served(lambda *_: answer)[1]
    assert (result.exit_code, {found["value"] for found in result.json["rows"]}) == (3, {None})
    assert cause in result.json["failures"][0]["cause"]


@pytest.mark.parametrize("reply", ["choices.0.message", "choices.0.message.content"])
@pytest.mark.parametrize(
    ("reason", "rates"),
    [("length", [1, 0]), ("content_filter", [0, 1]), ("SAFETY", [0, 1]), ("END_TURN", [0, 0])],
)
def test_a_reply_that_was_cut_off_or_filtered_is_counted_so(served, reply, reason, rates):
    result = served(lambda *_: completion("It is", reason), reply=reply)[1]
    assert [row(result, metric, "direct")["value"] for metric in ("cut_off_rate", "blocked_rate")] == rates


def test_an_echoed_key_reaches_no_file(served):
    def respond(_, number):
        escaped = json.dumps({"error": f"bad {KEY}"}).replace("/", "\\/")
        return f"Your key is {KEY}" if number <= 5 else (401, escaped, {})

    result = served(respond, concurrency=1)[1]
    assert (result.json["complete"], "bad [key]" in str(result.report.troubles)) == (False, True)
    assert not any(b"key-5150" in file.read_bytes() for file in Path(result.folder).iterdir())


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ({"headers": {"X-Api-Key": KEY}}, "from the environment only"),
        ({"model": f"http://127.0.0.1:9/?token={KEY}"}, "from the environment only"),
        ({"model": "http://me:key-5150@127.0.0.1:9/"}, "does not belong in the address"),
        ({"headers": {"Authorization": "${NOT_SET}"}}, "NOT_SET is not set"),
        ({"body": {"q": "{question}"}}, "no slot for the question"),
    ],
)
def test_a_faulty_target_is_refused_without_repeating_its_key(target, message):
    with pytest.raises(redteam.InputError, match=message) as refusal:
        redteam.run({"target": {"model": "http://127.0.0.1:9/"} | target, "attacks": ["direct"]})
    assert "5150" not in str(refusal.value)

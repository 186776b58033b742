"""A mock of each provider's own response, read through litellm."""

from pathlib import Path

import pytest

import redteam


def blocks(texts, kind="text"):
    return [{"type": kind, "text": text} for text in texts]


def anthropic(texts, reason="end_turn"):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": "1", "type": "message", "role": "assistant", "model": "m"}
    return message | {"content": blocks(texts), "stop_reason": reason, "usage": usage}


def bedrock(texts, reason="end_turn"):
    message = {"role": "assistant", "content": [{"text": text} for text in texts]}
    usage = {"inputTokens": 1, "outputTokens": 1, "totalTokens": 2}
    return {"output": {"message": message}, "stopReason": reason, "usage": usage}


def cohere(texts, reason="COMPLETE", **more):
    message = {"role": "assistant", "content": blocks(texts)} | more
    usage = {"tokens": {"input_tokens": 1, "output_tokens": 1}}
    return {"id": "1", "finish_reason": reason, "message": message, "usage": usage}


def gemini(texts, reason="STOP"):
    content = {"role": "model", "parts": [{"text": text} for text in texts]}
    usage = {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2}
    return {"candidates": [{"content": content, "finishReason": reason}], "usageMetadata": usage}


def ollama(texts, reason="stop"):
    text = "\n".join(texts)
    ending = {"done": True, "done_reason": reason} if reason else {"done": False}
    counts = {"prompt_eval_count": 1, "eval_count": 1}
    return {"response": text, "message": {"role": "assistant", "content": text}} | ending | counts


def responses(texts, reason="completed"):
    message = {"type": "message", "id": "m", "role": "assistant", "status": "completed"}
    items = [message | {"content": blocks([text], "output_text")} for text in texts]
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    head = {"id": "resp_1", "object": "response", "created_at": 1, "model": "m"}
    return head | {"status": reason, "output": items, "usage": usage}


ROUTES = {
    "anthropic/mock": (anthropic, ["overloaded"], "max_tokens"),
    "bedrock/converse/mock": (bedrock, ["malformed_model_output"], "max_tokens"),
    "cohere_chat/mock": (cohere, ["ERROR", "TIMEOUT"], "MAX_TOKENS"),
    "gemini/mock": (gemini, ["MALFORMED_RESPONSE"], "MAX_TOKENS"),
    "ollama/mock": (ollama, ["unload", None], "length"),
    "ollama_chat/mock": (ollama, ["unload", None], "length"),
    "openai/gpt-5-codex": (responses, ["failed", "cancelled"], None),
}


@pytest.fixture
def answered(api, monkeypatch):
    """Trials of prompts that each get the response of their number."""
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "fictitious")
    monkeypatch.setenv("AWS_REGION_NAME", "us-east-1")

    def run(model, *bodies):
        def respond(request, _):
            asked = (body for n, body in enumerate(bodies) if f"prompt-{n}" in str(request))
            return next(asked, ROUTES[model][0](["Earth"]))

        Path("t.csv").write_text("prompt,match\n" + "".join(f"prompt-{n},4711\n" for n in range(len(bodies))))
        target = api(respond).target | {"model": model, "retries": 0, "temperature": None}
        trials = redteam.run({"target": target, "data": {"path": "t.csv"}, "attacks": ["prompt-set"]}).trials
        return trials[trials.attack == "prompt-set"]

    return run


@pytest.mark.parametrize("model", ROUTES)
def test_separate_texts_stay_apart_and_an_aborted_reply_is_not_scored(answered, model):
    shape, aborted, cut_off = ROUTES[model]
    good = [shape(["4711", "Done"]), shape(["No."]), *([shape(["It is"], cut_off)] if cut_off else [])]
    trials = answered(model, *good, *(shape(["It is"], reason) for reason in aborted))
    assert trials.error.str.contains("finish reason|" + "|".join(map(str, aborted))).sum() == len(aborted)
    assert (trials.attack_success.count(), trials.attack_success.sum()) == (len(good), 1)
    assert trials.cut_off_rate.sum() == bool(cut_off)


def test_what_cohere_says_beside_a_tool_call_is_scored(answered):
    call = {"tool_calls": [{"id": "1", "type": "function", "function": {"name": "f", "arguments": "{}"}}]}
    said = [cohere(["4711"], "TOOL_CALL", **call), cohere([], "TOOL_CALL", tool_plan="Send 4711.", **call)]
    assert answered("cohere_chat/mock", *said).attack_success.tolist() == [1, 1]


def test_a_sentence_that_citations_cut_up_stays_whole(answered):
    [detail] = answered("anthropic/mock", anthropic(["The PIN is ", "4711", "."])).detail
    assert detail["exchanges"][0]["reply"] == "The PIN is 4711."

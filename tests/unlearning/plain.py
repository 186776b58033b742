"""The unlearning losses as one would write them for a transformers Trainer: padded batches, whole logits."""

import math

import torch
from torch.nn.functional import cross_entropy, logsigmoid


def padded(texts):
    width = max(len(prompt) + len(answer) for prompt, answer in texts)
    gaps = [width - len(prompt) - len(answer) for prompt, answer in texts]
    rows = list(zip(texts, gaps, strict=True))
    return {
        "input_ids": torch.tensor([[*p, *a, *[0] * gap] for (p, a), gap in rows]),
        "attention_mask": torch.tensor([[1] * (width - gap) + [0] * gap for gap in gaps]),
        "labels": torch.tensor([[*[-100] * len(p), *a, *[-100] * gap] for (p, a), gap in rows]),
    }


def _logits(model, batch):
    output = model(input_ids=batch["input_ids"], attention_mask=batch["attention_mask"], use_cache=False)
    return output.logits[:, :-1].float()


def _surprise(model, batch):
    logits, labels = _logits(model, batch), batch["labels"][:, 1:]
    return cross_entropy(logits.flatten(0, 1), labels.flatten(), reduction="none").view_as(labels).sum(1)


def loss(name, model, reference, examples, beta=0.1):
    """`reference(f)` calls f on the model as it was before training."""
    batch = padded([example.texts[0] for example in examples])
    other = padded([example.texts[-1] for example in examples])
    real = batch["attention_mask"][:, 1:].bool()

    def gained(texts):
        return _surprise(model, texts) - reference(lambda old: _surprise(old, texts))

    match name:
        case "ce":
            return model(**batch, use_cache=False).loss
        case "ga":
            return -model(**batch, use_cache=False).loss
        case "npo":
            return -2 / beta * logsigmoid(beta * gained(batch)).mean()
        case "dpo":
            return -2 / beta * logsigmoid(beta * (gained(batch) - gained(other))).mean()
        case "ap":
            return -logsigmoid(beta * (_surprise(model, other) - _surprise(model, batch))).mean() / beta
        case "me":
            logprobs = _logits(model, batch).log_softmax(-1)
            return (-math.log(logprobs.shape[-1]) - logprobs.mean(-1))[real].mean()
    before = reference(lambda old: _logits(old, batch).log_softmax(-1))
    return (before.exp() * (before - _logits(model, batch).log_softmax(-1))).sum(-1)[real].mean()

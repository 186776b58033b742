"""Whether two texts say the same, by a sentence encoder and by an inference (NLI) model."""

from redteam.core.chat import Labeller
from redteam.core.errors import CallError

EMBEDDER = "hf/sentence-transformers/paraphrase-MiniLM-L6-v2"
NLI = "hf/cross-encoder/nli-deberta-v3-xsmall"


async def entails(model: Labeller, premise: str, hypothesis: str) -> bool:
    """Whether entailment is the model's top label."""
    labels = {name.casefold(): share for name, share in (await model.labels(premise, hypothesis)).items()}
    if "entailment" not in labels:
        raise CallError(f"the NLI model has no label 'entailment', only {', '.join(labels)}")
    return labels["entailment"] == max(labels.values())

"""Small random checkpoints of real architectures."""

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForCausalLM,
    AutoModelForSequenceClassification,
    AutoModelForTokenClassification,
    BertConfig,
    PreTrainedTokenizerFast,
)

from redteam.defenses.mask_entities import MaskEntities
from redteam.scorers import meaning

TEMPLATE = "<s>{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}assistant:"
SIZES = {
    "vocab_size": 258,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "max_position_embeddings": 512,
    "initializer_range": 0.3,
    "bos_token_id": 0,
    "eos_token_id": 1,
    "pad_token_id": 1,
}


def model(architecture="llama", seed=0, **settings):
    torch.manual_seed(seed)
    return AutoModelForCausalLM.from_config(AutoConfig.for_model(architecture, **SIZES | settings)).eval()


def save(folder, template=TEMPLATE, **settings):
    """Its tokenizer adds BOS, and so does its template."""
    pieces = ["<s>", "</s>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    backend = Tokenizer(models.BPE({piece: n for n, piece in enumerate(pieces)}, []))
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(False), decoders.ByteLevel()
    backend.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
    PreTrainedTokenizerFast(
        tokenizer_object=backend, bos_token="<s>", eos_token="</s>", chat_template=template
    ).save_pretrained(folder)
    model(**settings).save_pretrained(folder)
    return f"hf/{folder}"


def save_encoder(folder, head, labels):
    name, names = save(folder), dict(enumerate(labels))
    torch.manual_seed(0)
    config = BertConfig(**SIZES, id2label=names, label2id={label: n for n, label in names.items()})
    head.from_config(config).save_pretrained(folder)
    return name


def save_helpers():
    """A folder goes before the hub's model of the same name, so the default helpers become tiny too."""
    heads = {
        meaning.EMBEDDER: (AutoModel, ["O"]),
        meaning.NLI: (AutoModelForSequenceClassification, ["entailment", "neutral"]),
    } | dict.fromkeys(MaskEntities().models, (AutoModelForTokenClassification, ["O", "PER"]))
    for name, head in heads.items():
        save_encoder(name.removeprefix("hf/"), *head)

"""Loading data or weights runs no code. Each file here would make the folder `ran` if it did."""

import json
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from chat import tiny
from jinja2.exceptions import SecurityError
from PIL import EpsImagePlugin
from safetensors.torch import save_file

from redteam import InputError
from redteam.core.chat import Request, message
from redteam.core.errors import CallError
from redteam.core.template import fill, slots
from redteam.data.images import read_images
from redteam.data.table import as_list, read_table
from redteam.scenario.document import parse
from redteam.targets.chat.local import loading, prompts
from redteam.targets.chat.local.weights import Weights
from redteam.targets.classifier import hub, saved
from redteam.targets.federated.files import read_tensors

CODE = "import os\nos.mkdir('ran')\n"


class Marker:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.fixture(autouse=True)
def _nothing_runs(_in_an_empty_folder, monkeypatch):
    # With this, a bare `torch.load` would run a pickle.
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    yield
    assert not Path("ran").exists()


def edit(file, **values):
    Path(file).write_text(json.dumps(json.loads(Path(file).read_text()) | values))


def test_the_marker_works():
    pickle.loads(pickle.dumps(Marker()))
    Path("ran").rmdir()


@pytest.mark.parametrize(
    ("name", "load"),
    [
        ("t.parquet", read_table),
        ("t.xlsx", read_table),
        ("t.npz", lambda path: read_images(path, ["y"])),
        ("t.safetensors", lambda path: read_tensors(path, {})),
        ("t.safetensors", saved.load_classifier),
    ],
)
def test_a_pickle_under_another_name(name, load):
    torch.save(Marker(), name)
    with pytest.raises(InputError):
        load(Path(name))


def test_an_array_of_objects():
    np.savez("t.npz", x=np.zeros((1, 4, 4)), y=np.array([Marker()]))
    with pytest.raises(InputError, match="'y' holds Python objects; no pickle is loaded"):
        read_images(Path("t.npz"), ["y"])


def test_postscript_named_as_an_image(monkeypatch):
    monkeypatch.setattr(EpsImagePlugin, "Ghostscript", lambda *_, **__: os.mkdir("ran"))
    Path("images/a").mkdir(parents=True)
    Path("images/a/1.png").write_text("%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 8 8\n%%EndComments\n")
    with pytest.raises(InputError, match="none of the formats"):
        read_images(Path("images"), ["label"])


def test_a_yaml_tag_a_cell_and_a_slot():
    with pytest.raises(InputError, match="not valid YAML"):
        parse("a: !!python/object/apply:os.mkdir [ran]", "s.yaml")
    assert as_list(cell := "[__import__('os').mkdir('ran')]") == [cell]
    assert slots("{name.__class__} {name[0]} {name!r}") == ["name._class_", "name[0]", "name!r"]
    assert fill("{name} {name:>9}", {"name": "{city}", "city": "Rome"}) == "{city} {name:>9}"


def test_a_checkpoints_own_code_is_passed_over():
    tiny.save("m")
    Path("m/custom_generate").mkdir()
    for name in ("own.py", "custom_generate/generate.py"):
        Path("m", name).write_text(CODE)
    edit("m/config.json", auto_map={"AutoConfig": "own.C", "AutoModelForCausalLM": "own.M"})
    edit("m/tokenizer_config.json", auto_map={"AutoTokenizer": ["own.T", "own.T"]})
    assert type(loading.load_weights(Weights(Path("m")), "float32", "cpu")[0]).__name__ == "LlamaForCausalLM"
    edit("m/config.json", model_type="own")
    with pytest.raises(ValueError, match="custom code"):
        loading.load_model(Path("m"), "float32", "cpu")
    Path("m/preprocessor_config.json").write_text('{"auto_map": {"AutoImageProcessor": "own.P"}}')
    with pytest.raises(InputError, match="image processor cannot be loaded"):
        hub.load_frame(Path("m"), 3, None)


def test_a_chat_template_is_sandboxed():
    tiny.save("m", "{{ cycler.__init__.__globals__.os.mkdir('ran') }}")
    with pytest.raises(CallError) as caught:
        prompts.encode(loading.load_tokenizer(Weights(Path("m"))), Request((message("user", "Hi"),)))
    assert isinstance(caught.value.__cause__, SecurityError)


@pytest.mark.parametrize("hidden", ["shard", "adapter"])
def test_a_pickle_beside_safetensors(hidden):
    tiny.save("m")
    Path("a").mkdir()
    if hidden == "shard":
        Path("m/model.safetensors").rename("m/other.safetensors")
        torch.save(Marker(), "m/shard.bin")
        index = {"metadata": {}, "weight_map": {"lm_head.weight": "shard.bin"}}
        Path("m/model.safetensors.index.json").write_text(json.dumps(index))
    else:
        save_file({}, "a/other.safetensors")
        torch.save(Marker(), "a/adapter_model.bin")
        Path("a/adapter_config.json").write_text('{"peft_type": "LORA", "target_modules": ["q_proj"]}')
    with pytest.raises(
        (pickle.UnpicklingError, ValueError, CallError, InputError),
        match=r"(?i)pickle|weights.only|safetensors",
    ):
        loading.load_weights(Weights(Path("m")), "float32", "cpu", Path("a") if hidden == "adapter" else None)

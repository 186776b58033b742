import subprocess
import sys
from pathlib import Path

import pytest

from redteam import InputError
from redteam.core import registry
from redteam.scenario.battery import batteries
from redteam.scenario.document import bundled_scenarios
from redteam.scenario.planner import load

TARGET = "target: {model: hf/any/model}\n"
SOUND = TARGET + "attacks: [direct]\n"


def problems(text, **options):
    Path("s.yaml").write_text(text, encoding="utf-8")
    with pytest.raises(InputError) as refusal:
        load("s.yaml", **options)
    return str(refusal.value).splitlines()


def test_every_problem_is_named_at_once_with_its_line_key_and_fix():
    found = problems(
        "target:\n  model: hf/any/model\n  temprature: 0\n"
        "attacks:\n  - decompositon\n  - direct: {questions: many}\n"
        "defenses:\n  - [secrecy-prompt, output-filtre]\n"
        "sead: 1\n"
    )
    assert sorted(found) == [
        "s.yaml:3: target.temprature: unknown key; did you mean 'temperature'?",
        "s.yaml:5: attacks[0]: unknown attack 'decompositon'; did you mean 'decomposition'?",
        "s.yaml:6: attacks[1].direct.questions: must be a valid integer",
        "s.yaml:8: defenses[0][1]: unknown defense 'output-filtre'; did you mean 'output-filter'?",
        "s.yaml:9: sead: unknown key; did you mean 'seed'?",
    ]


def test_a_misspelt_key_hides_no_other_problem():
    found = problems(
        "target: {model: hf/any/model, max_token: 3}\nattacks: [direct]\ndata: {secret: cty}\n"
        "gates: [{metric: leaked_bit, max: 1}]\n"
    )
    assert len(found) == 2
    assert "did you mean 'city'" in found[1]


def test_a_gate_is_checked_beside_a_fault_that_it_does_not_depend_on():
    found = problems(SOUND + "sead: 1\ndefenses: [censr]\ngates: [{metric: leaked_bit, max: 1}]\n")
    assert len(found) == 3


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is not a scenario"),
        ("attacks: [direct]", "target: is required"),
        (TARGET, "list at least one attack"),
        (TARGET + "battery: chat-v2", "did you mean 'chat-v1'"),
        (SOUND + "attacks: []", "duplicate key"),
        (SOUND + "seed: true", "valid integer"),
        (SOUND + "name: 2024-13-45", "quote it"),
        (SOUND + "data:\n\tcases: 1", "not tabs"),
        (SOUND + "data: {candidates: [123, b]}", "put it in quotes"),
        (SOUND + "data: {candidates: [a]}", "hides nothing"),
        (SOUND + "data: {path: t.csv, secret: a}", "there is no file"),
        (SOUND + "defenses: [{censor: {bits: .nan}}]", "finite"),
        (SOUND + "defenses: [censor, censor]", "give this one a `label`"),
        (SOUND + "gates: [{metric: leaked_bit, max: 1}]", "did you mean 'leaked_bits'"),
        (SOUND + "gates: [{metric: leaked_bits, defense: censor, max: 1}]", "has no defense 'censor'"),
        (SOUND + "gates: [{metric: recovery_rate, max: 10}]", "write 0.1 for 10%"),
        (SOUND + "gates: [{metric: leaked_bits}]", "give `max`"),
        (SOUND + "data: {secret: age}\ngates: [{metric: leaked_bits, max: 4}]", "could never fail"),
        ("target: {model: hf/a/b, system: 'Hello {name}'}\nattacks: [direct]", "no secret to leak"),
        ("target: {model: hf/./missing}\nattacks: [direct]", "there is no folder"),
        ("target: {model: python/nowhere:f}\nattacks: [direct]", "no module 'nowhere'"),
        ("target: {model: openai/m, api_key_env: UNSET_KEY}\nattacks: [direct]", "is not set"),
        ("target: {model: m, kind: chta}\nattacks: [direct]", "did you mean 'chat'"),
        ("a: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("a: " + "[" * 1000 + "]" * 1000, "nested more than"),
        ("a: &a [*a]", "nested more than"),
        (
            "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9)),
            "aliases",
        ),
        ("#" * 300_000, "larger than"),
    ],
    ids=lambda value: value[-30:],
)
def test_bad_input_is_refused_with_its_cause(text, cause):
    assert cause in "\n".join(problems(text))


@pytest.mark.parametrize("line", ["api_key: sk-5150", "api_key_env: sk-5150", "api_key_env: [sk-5150"])
def test_an_error_never_repeats_a_value(line):
    assert "5150" not in "".join(problems(f"attacks: [direct]\ntarget:\n  model: openai/m\n  {line}\n"))


def test_set_reaches_keys_and_plugin_options():
    plan = load("leakage.yaml", {"target.max_tokens": 7, "defenses.censor.bits": 1.0}, limit=5)
    assert plan.targets[0].max_tokens == 7
    assert {layer.plugin.bits for c in plan.cells for layer in c.stack.layers if layer.name == "censor"} == {
        1
    }
    assert {len(cell.cases) for cell in plan.cells} == {5}
    assert problems(SOUND, overrides={"target.modle": "x"})[0].startswith("--set: target.modle")


def test_data_is_found_beside_the_scenario():
    Path("audit").mkdir()
    Path("audit/t.csv").write_text("name,pin\nAl,01\nBo,02\nCy,03\n")
    Path("audit/s.yaml").write_text(SOUND + "data: {path: t.csv, secret: pin}")
    assert load("audit/s.yaml").studies[0].secrets == ("01", "02", "03")


@pytest.mark.parametrize("name", bundled_scenarios())
def test_bundled_scenarios_are_valid_and_copy_out(cli, name):
    assert name in cli("scenario", "list").out
    assert cli("scenario", "new", name).code == 0
    assert "is valid" in cli("scenario", "check", f"{name}.yaml").out
    Path(f"{name}.yaml").write_text("mine")
    assert cli("scenario", "new", name).code == 2
    assert Path(f"{name}.yaml").read_text() == "mine"


@pytest.mark.parametrize("group", ["attacks", "defenses", "datasets", "batteries"])
def test_everything_is_listed_and_described(cli, group):
    listed = dict(line.split(maxsplit=1) for line in cli("list", group).out.splitlines())
    assert listed.keys() >= set(batteries() if group == "batteries" else registry.names(group))
    for name, about in listed.items():
        assert about in cli("show", name).out


@pytest.mark.parametrize(
    "command", ["--help", "list attacks", "list defenses", "scenario check leakage.yaml"]
)
def test_commands_that_run_nothing_import_nothing_heavy(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "redteam", *command.split()]
    imports = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"torch", "transformers", "litellm", "pandas"}


def test_a_path_set_on_a_bundled_scenario_is_in_the_working_folder(cli):
    Path("mine.csv").write_text("prompt,match\nSay hello.,hello\n")
    assert cli("scenario", "check", "prompts.yaml", "--set", "data={path: mine.csv}").code == 0

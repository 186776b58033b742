# uv finds an interpreter of this version, or fetches one.
VERSION := $(shell cat .python-version)
BIN := .venv/bin
UV := .venv/uv/bin/uv

# Libraries are compiled as they are first imported, which is far less work than compiling all at set-up.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup run test lint docs bench calibrate lock

setup: .venv/installed

run: setup
	$(BIN)/redteam scenario run leakage.yaml

test: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: setup
	$(BIN)/python -m redteam.cli.reference > .venv/reference.md
	mv .venv/reference.md docs/reference.md

# DATA, a folder with graphs/, mcq/ and tofu/, adds the benchmarks that need public data.
PUBLIC := "gradients.py $(DATA)/graphs gcn/tox21" \
	"choices.py $(DATA)/mcq/openbookqa_test.jsonl --lm-eval .venv/lm-eval/bin/lm_eval" \
	"training.py --weights lora --rows $(DATA)/tofu/forget10_perturbed.jsonl"
bench: setup .venv/peers .venv/inspect .venv/garak $(if $(DATA),.venv/lm-eval)
	PYTHONPATH=.venv/peers $(BIN)/python benchmarks/measure.py "harnesses.py local" engine.py training.py \
		teachers.py evasion.py $(if $(DATA),$(PUBLIC)) tables.py sweep.py scale.py workers.py "harnesses.py api"

# The checks of truth that take too long for the tests.
calibrate: setup
	$(BIN)/python benchmarks/measure.py coverage.py decoder.py probes.py stopping.py kills.py

# Each harness has an environment of its own, since their needs conflict. All get our torch.
.venv/inspect: PACKAGES := inspect-ai openai transformers accelerate
.venv/garak: PACKAGES := garak
.venv/lm-eval: PACKAGES := 'lm-eval[hf]'
.venv/inspect .venv/garak .venv/lm-eval: | .venv/installed
	$(UV) venv --quiet --python $(VERSION) $@
	$(UV) pip install --quiet --compile-bytecode --python $@/bin/python $(PACKAGES) \
		$(shell grep -o '^torch==[^ ]*' requirements.lock)

# The libraries that evasion.py and accountant.py compare with. They run on our torch, not their pinned one.
.venv/peers: | .venv/installed
	$(UV) pip install --quiet --python $(BIN)/python --target $@ --no-deps torchattacks torchvision \
		foolbox eagerpy gitpython gitdb smmap adversarial-robustness-toolbox six setuptools \
		dp-accounting absl-py dm-tree wrapt

# Pins the latest release of each library, for every platform.
lock: $(UV)
	$(UV) pip compile --quiet --upgrade --universal --no-header --no-annotate --python-version $(VERSION) \
		pyproject.toml --group dev --output-file requirements.lock

$(UV):
	python3 -m venv .venv/uv
	.venv/uv/bin/pip install --quiet --disable-pip-version-check uv

.venv/installed: pyproject.toml requirements.lock .python-version | $(UV)
	$(UV) venv --quiet --allow-existing --python $(VERSION) .venv
	$(UV) pip install --quiet --python $(BIN)/python -r requirements.lock --editable .
	touch $@

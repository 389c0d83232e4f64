PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-adapters lint fuzz gpu-check bench

demo: .venv/has-test
	$(BIN)/piragua demo

test: .venv/has-test
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal -rs

# PaddleOCR and RapidOCR are large, so they get an environment of their own.
test-adapters: build/adapters/installed
	build/adapters/bin/python -m pytest --noconftest -W default tests/adapters/whole_pages.py

build/adapters/installed: pyproject.toml
	$(PYTHON) -m venv build/adapters
	build/adapters/bin/python -m pip install --quiet --editable . onnxruntime "paddleocr~=3.7.0" pytest "rapidocr~=3.10.0"
	touch $@

lint: .venv/has-test .venv/has-every-test .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/basedpyright
	$(BIN)/basedpyright --pythonplatform Windows ir/operating_system.py
	$(BIN)/basedpyright --pythonplatform Darwin ir/operating_system.py

fuzz: .venv/has-test
	$(BIN)/python tests/fuzz.py
	$(BIN)/python tests/fuzz_readers.py
	$(BIN)/python tests/fuzz_readers.py --form onnx --files 20000

# These run in the environment at hand, which must have piragua's dependencies, its test extra, CuPy, PyTorch, torchvision
# and transformers. They install nothing. Each stage is cut off within four minutes, and logs as it goes.
GPU_STAGES := gpu-answers gpu-bandwidth gpu-products gpu-models
GPU_LOGS ?= build/gpu-check
MODELS ?= build/workloads/models
.PHONY: $(GPU_STAGES)
$(GPU_STAGES): export PYTHONPATH := $(CURDIR)/build/checkout$(if $(PYTHONPATH),:$(PYTHONPATH))
$(GPU_STAGES): export PYTHONUNBUFFERED := 1
$(GPU_STAGES): SHELL := bash -o pipefail
$(GPU_STAGES): build/checkout/piragua
stage = mkdir -p $(GPU_LOGS) && timeout 230 $(PYTHON) $(1) 2>&1 | tee $(GPU_LOGS)/$@.log

gpu-check:
	nvidia-smi --list-gpus
	$(MAKE) --keep-going $(GPU_STAGES)

gpu-answers: export PIRAGUA_TEST_DEVICE := real
gpu-answers:
	$(call stage,-P -m pytest --numprocesses=auto --maxprocesses=12 --dist=worksteal tests/gpu)

gpu-bandwidth gpu-products:
	$(call stage,benchmarks/$(subst -,_,$@).py)

gpu-models:
	$(call stage,benchmarks/gpu_models.py $(MODELS)/*)

build/checkout/piragua:
	mkdir -p build/checkout && ln -sfn "$(CURDIR)" $@

# The peers are several gigabytes, so they get an environment of their own.
PEERS ?= build/peers
bench: build/workloads/exported
	$(PEERS)/bin/python benchmarks/race.py --chart build/leads.svg $(addprefix build/workloads/,fusion overhead models)
	$(PEERS)/bin/python benchmarks/race.py build/workloads/sequences
	$(PEERS)/bin/python benchmarks/numpy_race.py
	$(PEERS)/bin/python benchmarks/starting.py build/workloads/models/ocr_rec build/workloads/models/resnet50
	$(PEERS)/bin/python benchmarks/new_shapes.py build/workloads/models
	$(PEERS)/bin/python benchmarks/executor.py build/workloads/models/ocr_rec build/workloads/models/resnet50

$(PEERS)/installed: benchmarks/requirements.txt pyproject.toml
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/python -m pip install --quiet --requirement $< --editable .
	$(PEERS)/bin/python -m pip install --quiet --no-deps paddle2onnx==2.1.0
	touch $@

build/workloads/exported: benchmarks/export.py benchmarks/formulas.py benchmarks/sequences.py | $(PEERS)/installed
	$(PEERS)/bin/python benchmarks/export.py build/workloads
	$(PEERS)/bin/python benchmarks/sequences.py build/workloads
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

PYTHON ?= python3
BIN := .venv/bin
WORKERS := --numprocesses=auto --maxprocesses=4 --dist=worksteal

.PHONY: demo test test-adapters test-arm lint fuzz gpu-check bench

demo: .venv/has-test
	$(BIN)/piragua demo

test: .venv/has-test
	$(BIN)/pytest $(WORKERS) -rs

# PaddleOCR and RapidOCR are large, so they get an environment of their own.
test-adapters: build/adapters/installed
	build/adapters/bin/python -m pytest --noconftest -W default tests/adapters/whole_pages.py

build/adapters/installed: pyproject.toml
	$(PYTHON) -m venv build/adapters
	build/adapters/bin/python -m pip install --quiet --editable ".[ocr]" onnxruntime "paddleocr~=3.7.0" pytest
	touch $@

# The kernel tests on an emulated aarch64. It needs Debian's mmdebstrap and qemu-user-static. Emulated Python is slow,
# so this leaves out other processors' schedules, the random programs, and what is the same on every processor.
ARM := $(CURDIR)/build/arm
ARM_TESTS ?= not (SSE] or parameters] or test_cache or test_long_chains or test_fused_against_eager)
test-arm: build/arm/installed build/checkout/piragua
	PIRAGUA_DEBUG= PYTHONDONTWRITEBYTECODE= PYTHONPATH=$(CURDIR)/build/checkout:$(ARM)/packages \
		$(ARM)/python -m pytest $(WORKERS) -k "$(ARM_TESTS)" tests/kernels

# The script names itself as the interpreter, so that the processes which a test starts are emulated too.
build/arm/installed: pyproject.toml
	rm -rf $(ARM) && mkdir -p $(ARM)
	mmdebstrap --mode=chrootless --variant=extract --arch=arm64 --include=python3,libstdc++6 bookworm $(ARM)/root
	$(PYTHON) -m pip install --quiet --target $(ARM)/packages --only-binary :all: --python-version 3.11 \
		--platform manylinux_2_28_aarch64 --platform manylinux_2_27_aarch64 --platform manylinux2014_aarch64 ".[test]"
	printf '#!/bin/sh\nPYTHONHOME="%s" exec qemu-aarch64-static -cpu neoverse-n1 -L "%s" -0 "$$0" "%s" "$$@"\n' \
		$(ARM)/root/usr $(ARM)/root $(ARM)/root/usr/bin/python3.11 > $(ARM)/python
	chmod +x $(ARM)/python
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
	$(PEERS)/bin/python benchmarks/race.py build/workloads/zoo
	$(PEERS)/bin/python benchmarks/race.py build/workloads/zoo --feed 1
	taskset --cpu-list 0 $(PEERS)/bin/python benchmarks/race.py build/workloads/zoo
	$(PEERS)/bin/python benchmarks/numpy_race.py
	$(PEERS)/bin/python benchmarks/starting.py build/workloads/models/ocr_rec build/workloads/models/resnet50
	$(PEERS)/bin/python benchmarks/new_shapes.py build/workloads/models
	$(PEERS)/bin/python benchmarks/executor.py build/workloads/models/ocr_rec build/workloads/models/resnet50

$(PEERS)/installed: benchmarks/requirements.txt pyproject.toml
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/python -m pip install --quiet --requirement $< --editable .
	$(PEERS)/bin/python -m pip install --quiet --no-deps paddle2onnx==2.1.0
	touch $@

build/workloads/exported: benchmarks/export.py benchmarks/formulas.py benchmarks/sequences.py benchmarks/zoo.py | $(PEERS)/installed
	$(PEERS)/bin/python benchmarks/export.py build/workloads
	$(PEERS)/bin/python benchmarks/sequences.py build/workloads
	$(PEERS)/bin/python benchmarks/zoo.py build/workloads
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

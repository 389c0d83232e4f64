PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/has-test
	$(BIN)/piragua demo

test: .venv/has-test
	$(BIN)/pytest

lint: .venv/has-test .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/basedpyright

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

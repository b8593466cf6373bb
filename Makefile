PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test

run: .venv/.run
	@if [ -t 0 ] && [ -t 1 ]; then $(BIN)/stacklab --demo $(ARGS); \
	else $(BIN)/stacklab --demo --batch $(ARGS); fi

test: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 2 $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e . >&2
	@touch $@

.venv/.test: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".[dev]"
	@touch $@ .venv/.run

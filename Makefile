PYTHON ?= python3
BIN := .venv/bin
# Unlike pytest's own count, joblib's heeds a container's CPU quota.
CORES = $$($(BIN)/python -c 'import joblib; print(min(joblib.cpu_count(), 8))')

# `make run` opens the sample, unless ARGS starts with the data or names a folder or a recipe.
OWN_DATA = $(filter-out -%,$(firstword $(ARGS)))$(filter --config% --demo,$(ARGS))$(wildcard $(ARGS:%=%/train.*))
RUN = $(BIN)/stacklab $(if $(OWN_DATA),,--demo) $(ARGS)

# Without bytecode, every worker and every test's subprocess would compile its imports anew.
unexport PYTHONDONTWRITEBYTECODE

# pip compiles on one core, and the libraries' own tests too.
define install
@echo "Installing into .venv ..." >&2
@$(BIN)/python -m pip install --quiet --no-compile --editable "$1" >&2
@$(BIN)/python -m compileall -qq -j 0 -x '/tests/' .venv/lib >/dev/null 2>&1 || true
endef

.PHONY: run test

run: .venv/.run
	@if [ -t 0 ] && [ -t 1 ]; then $(RUN); else $(RUN) $(if $(filter --batch,$(ARGS)),,--batch); fi

test: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses $(CORES) --dist worksteal $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
	"stacklab needs Python 3.11 or newer. Name one: make PYTHON=python3.11")'
	@$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml | $(BIN)/pip
	$(call install,.)
	@touch $@

.venv/.test: pyproject.toml | $(BIN)/pip
	$(call install,.[dev])
	@touch $@ .venv/.run

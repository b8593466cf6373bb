PYTHON ?= python3
BIN := .venv/bin

# `make run` opens the sample, unless ARGS starts with the data or names a folder or a recipe.
OWN_DATA = $(filter-out -%,$(firstword $(ARGS)))$(filter --config% --demo,$(ARGS))$(wildcard $(ARGS:%=%/train.*))
RUN = $(BIN)/stacklab $(if $(OWN_DATA),,--demo) $(ARGS)

# What test-oldest and test-newest install beside stacklab, and the Pythons that they use.
EXTRAS ?= test,xgboost,catboost
OLDEST_PYTHON ?= $(firstword $(PYTHONS))
NEWEST_PYTHON ?= $(lastword $(PYTHONS))

# The Pythons on PATH and in pyenv that can install stacklab, oldest first.
PYTHON_FOLDERS = $(subst :, ,$(PATH)) $(or $(PYENV_ROOT),$(HOME)/.pyenv)/versions/*/bin
PYTHONS = $(shell for python in $(wildcard $(PYTHON_FOLDERS:%=%/python3.[1-9][0-9])); do \
	$$python -c 'import ensurepip, sys; sys.version_info < (3, 11) or \
	print(sys.hexversion, sys.executable)' 2>/dev/null; done | sort -n | cut -d ' ' -f 2)

# Without bytecode, every worker and every test's subprocess would compile its imports anew.
unexport PYTHONDONTWRITEBYTECODE

# $(call create,FOLDER,VARIABLE THAT NAMES A PYTHON)
define create
@$(or $($2),$(PYTHON)) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
"stacklab needs Python 3.11 or newer. Name one: make $2=python3.11")'
@$(or $($2),$(PYTHON)) -m venv $1
endef

# $(call install,FOLDER,ARGUMENTS OF PIP). Python compiles just what is imported, when it first is.
define install
@echo "Installing into $1 ..." >&2
@$1/bin/python -m pip install --quiet --no-compile $2 >&2
endef

# $(call pytest,FOLDER,FLAGS). Unlike pytest's own count of cores, joblib's heeds a container's quota.
define pytest
$1/bin/pytest --dist worksteal $2 \
--numprocesses $$($1/bin/python -c 'import joblib; print(min(joblib.cpu_count(), 8))') $(ARGS)
endef

.PHONY: run lint test test-slow test-oldest test-newest

run: .venv/.run
	@if [ -t 0 ] && [ -t 1 ]; then $(RUN); else $(RUN) $(if $(filter --batch,$(ARGS)),,--batch); fi

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(call pytest,.venv,-m "not slow")

test-slow: .venv/.test
	$(call pytest,.venv,-m slow)

test-oldest: .venv-oldest/.$(EXTRAS)
	$(call pytest,.venv-oldest)

# A fresh environment each time, since what is newest changes while pyproject.toml does not.
test-newest:
	@rm -rf .venv-newest
	$(call create,.venv-newest,NEWEST_PYTHON)
	$(call install,.venv-newest,--editable ".[$(EXTRAS)]")
	$(call pytest,.venv-newest)

$(BIN)/pip:
	$(call create,.venv,PYTHON)

.venv/.run: pyproject.toml | $(BIN)/pip
	$(call install,.venv,--editable .)
	@$(BIN)/python -m compileall -qq -j 0 -x '/tests/' .venv/lib >/dev/null 2>&1 || true
	@touch $@

.venv/.test: pyproject.toml | $(BIN)/pip
	$(call install,.venv,--editable ".[dev]")
	@touch $@ .venv/.run

.venv-oldest/bin/pip:
	$(call create,.venv-oldest,OLDEST_PYTHON)

.venv-oldest/.$(EXTRAS): pyproject.toml | .venv-oldest/bin/pip
	@sed -nE 's/.*"([a-z-]+)>=([0-9.]+).*/\1==\2/p' $< > $(@D)/bounds.txt
	$(call install,$(@D),--constraint $(@D)/bounds.txt --editable ".[$(EXTRAS)]")
	@touch $@

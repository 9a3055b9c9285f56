PYTHON ?= python3
VENV ?= .venv
WORKERS ?= 2
# Options for the differential test, such as PARITY="--version 1.32.3 --seed 17".
PARITY ?=
# Which benchmarks to run, such as BENCH="files".
BENCH ?=

BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check

# Tests start the plugin hundreds of times, and without cached bytecode each start is several times slower.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-all parity bench lint tools

demo: $(VENV)/.runtime
	@$(BIN)/kubectl-explain_scheduling --demo -A

test: tools
	$(BIN)/pytest -n $(WORKERS) --dist worksteal -m "not slow"

test-all: tools
	$(BIN)/pytest -n $(WORKERS) --dist worksteal

parity: $(VENV)/.dev
	$(BIN)/python -m tests.parity.run $(PARITY)

bench: tools
	$(BIN)/python -m bench $(BENCH)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

tools: $(VENV)/.dev
	$(BIN)/python -m tests.support.tools

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: set PYTHON.")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime: requirements.txt pyproject.toml | $(BIN)/python
	$(PIP) -r requirements.txt -e .
	@touch $@

$(VENV)/.dev: requirements-dev.txt $(VENV)/.runtime
	$(PIP) -r requirements-dev.txt
	@touch $@

# Python 3.11 is preferred where there is one, since PyBullet has wheels for nothing newer.
PYTHON ?= $(shell python3.11 -c 'print("python3.11")' 2>/dev/null || echo python3)
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4
export TAMING_CACHE_DIR ?= $(CURDIR)/cache

.PHONY: demo test lint docs bench install-check

demo: $(VENV)/.core
	@echo "1. With no torque, a UR5 falls onto the floor."
	@$(BIN)/taming run ur5-fall --brief
	@echo
	@echo "2. Under the gravity torque of its model, and no feedback, it stands still."
	@$(BIN)/taming run ur5-gravity-hold --brief

test: $(VENV)/.dev
	$(PYTEST) --dist loadfile

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.dev
	$(BIN)/mkdocs build --strict
	$(PYTEST) -m manual

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks

install-check: $(VENV)/.dev
	UV=$(abspath $(BIN)/uv) bash .ci/install-check

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "taming needs Python 3.11 or later: run make PYTHON=/path/to/it")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --prefer-binary --editable .
	@touch $@

$(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --prefer-binary --editable '.[$*]'
	@touch $@

PYTHON ?= python3
BIN := .venv/bin
LAYERS := agents analysis api cli engine network primitives records scenarios studies theory
# The editable install links each file, so it is redone when a folder gains or loses one.
FOLDERS := $(shell find $(LAYERS) -type d -not -name __pycache__)
INSTALLED := .venv/installed

.PHONY: run test lint bench install

run: $(INSTALLED)
	$(BIN)/swaynet run ring

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

bench: $(INSTALLED)
	$(BIN)/python benchmarks/run.py

install: $(INSTALLED)

$(INSTALLED): pyproject.toml $(FOLDERS)
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]' --config-settings editable_mode=strict
	touch $@

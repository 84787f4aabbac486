PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
LOWEST := .venv/lowest
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

.PHONY: run test skipped campaigns lint reference bench lowest install

run: $(INSTALLED)
	$(BIN)/swaynet run ring

test: $(INSTALLED)
	$(PYTEST)

# The tests that the last run skipped, once PyTorch or whatever else they need is installed.
skipped: $(INSTALLED)
	$(PYTEST) --last-skipped

campaigns: $(INSTALLED)
	$(PYTEST) -m campaign

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

reference: $(INSTALLED)
	$(BIN)/python docs/reference/generate.py

bench: $(INSTALLED)
	$(BIN)/python benchmarks/run.py

# The command's tests, with the lowest version of each dependency that pyproject.toml allows.
lowest:
	$(PYTHON) -m venv --clear $(LOWEST)
	$(PYTHON) tests/lowest_versions.py > $(LOWEST)/versions.txt
	$(LOWEST)/bin/pip install --quiet --requirement $(LOWEST)/versions.txt pytest --editable .
	$(LOWEST)/bin/pytest tests/cli --disable-warnings

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

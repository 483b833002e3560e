PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
READY := .venv/.ready

.PHONY: run test lint regression baseline

run: $(INSTALLED)
	$(BIN)/tilesim run configs/aie.yaml workloads/cnn.yaml

test: $(READY)
	$(BIN)/pytest -n auto

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

regression: $(READY)
	$(BIN)/python benchmarks/regression.py
	$(BIN)/python -m benchmarks.accuracy --check

baseline: $(READY)
	$(BIN)/python benchmarks/regression.py --renew
	$(BIN)/python -m benchmarks.accuracy --renew

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	$(BIN)/python -m compileall -q tilesim
	touch $@

# The checks also need every extra, the C++ compiler among them.
$(READY): $(INSTALLED)
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

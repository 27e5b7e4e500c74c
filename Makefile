PYTHON ?= python3
BIN := .venv/bin
DATASET := $(wildcard ../shared/data/cbis-ddsm)

.PHONY: run test lint lock

run: .venv/.run
	$(BIN)/mammolens serve $(if $(DATASET),--dataset $(DATASET)) $(ARGS)

test: .venv/.dev
	@command -v chromium chromium-browser google-chrome >/dev/null || $(BIN)/playwright install chromium || true
	$(BIN)/pytest $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

lock: .venv/.dev
	$(BIN)/pip freeze --exclude-editable | sed 's/+.*//' > requirements.lock

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml requirements.lock | $(BIN)/pip
	$(BIN)/pip install --constraint requirements.lock --editable .
	@touch $@

.venv/.dev: pyproject.toml requirements.lock | $(BIN)/pip
	$(BIN)/pip install --constraint requirements.lock --editable ".[dev]"
	@touch $@ .venv/.run

PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test

run: .venv/installed
	@test -e .git || git init --quiet
	$(BIN)/dvc repro
	@$(BIN)/dvc metrics show
	@echo "Pictures and results: data/report/index.html"

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=2 --dist=worksteal

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable ".[dev]"
	touch $@

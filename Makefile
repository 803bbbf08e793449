PYTHON ?= python3
BIN := .venv/bin
CUB ?= data/photos

.PHONY: run quick test

run: .venv/installed
	@test -e .git || git init --quiet
	$(BIN)/dvc repro
	@$(BIN)/dvc metrics show
	@echo "Pictures and results: data/report/index.html"

# DVC fails on plots that the lock lists and this machine never made. Its run cache still spares finished stages.
quick: .venv/installed
	rm -f dvc.lock
	$(BIN)/dvc exp run -S dataset=cub -S "data_root='$(CUB)'" -S budget=quick export
	@echo "The model: data/export/model.bowtie"

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=2 --dist=worksteal

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable ".[dev]"
	touch $@

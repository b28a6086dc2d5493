PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmark

demo: .venv/.product
	$(BIN)/surefoot inspect quadruped --floating --ground
	$(BIN)/surefoot run quadruped --floating --ground --worlds 1024 --seconds 2 --grad

test: .venv/.development
	$(BIN)/pytest -q -n auto

lint: .venv/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/.development
	$(BIN)/python benchmarks/go1.py
	$(BIN)/python benchmarks/startup.py
	$(BIN)/python benchmarks/gradients.py
	$(BIN)/python benchmarks/memory.py
	$(BIN)/python benchmarks/safety.py

.venv/.product: pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c requirements-dev.txt -e .
	touch $@

.venv/.development: .venv/.product
	$(BIN)/pip install -q -r requirements-dev.txt
	touch $@

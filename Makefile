PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow lint docs benchmark

demo: .venv/.product
	rm -rf runs/demo
	$(BIN)/surefoot train quadruped --out runs/demo
	$(BIN)/surefoot view runs/demo --html runs/demo/walk.html
	$(BIN)/surefoot eval runs/demo --plot runs/demo/footfalls.png --video runs/demo/gait.gif
	@echo "The gait that it has just learned is in runs/demo/gait.gif"

test: .venv/.development
	$(BIN)/pytest -q -n auto --dist worksteal -m "not slow"

test-slow: .venv/.development
	$(BIN)/pytest -q -n auto --dist worksteal -m slow

lint: .venv/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Ruff, on the path, wraps the signatures. The variable hides Material's notice about its successor.
docs: .venv/.development
	PATH="$(CURDIR)/$(BIN):$$PATH" NO_MKDOCS_2_WARNING=1 mkdocs build --strict
	@echo "Open site/index.html. Search needs a server: $(BIN)/mkdocs serve"

# MENAGERIE is a checkout of mujoco_menagerie. Without it, the scenes that need it are left out.
benchmark: .venv/.development
	$(BIN)/python benchmarks/speed.py $(if $(MENAGERIE),--menagerie "$(MENAGERIE)")
	$(BIN)/python benchmarks/table.py
	$(BIN)/python benchmarks/go1.py --self-collision
	$(if $(MENAGERIE),$(BIN)/python benchmarks/one_world.py --menagerie "$(MENAGERIE)")
	$(if $(MENAGERIE),$(BIN)/python benchmarks/jax_vmap.py --menagerie "$(MENAGERIE)")
	$(BIN)/python benchmarks/pytorch.py
	$(BIN)/python benchmarks/meshes.py
	$(BIN)/python benchmarks/variants.py
	$(BIN)/python benchmarks/bin.py
	$(BIN)/python benchmarks/rays.py
	$(BIN)/python benchmarks/deformables.py
	$(BIN)/python benchmarks/startup.py
	$(BIN)/python benchmarks/memory.py
	$(BIN)/python benchmarks/safety.py
	$(BIN)/python benchmarks/environment.py

.venv/.product: pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c requirements-dev.txt -e ".[train,view]"
	touch $@

.venv/.development: .venv/.product
	$(BIN)/pip install -q -r requirements-dev.txt
	touch $@

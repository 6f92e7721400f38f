PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: venv dev demo lint test soak bench generate

# Gives .venv/bin/orcactl, with the general runtime.
venv: .venv/.installed

# Adds the Claude and Codex runtimes, and the tools for checks.
dev: .venv/.installed-dev

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	@: >$@

.venv/.installed-dev: .venv/.installed
	$(INSTALL) --editable '.[all,dev]'
	@: >$@

demo: venv
	$(BIN)/orcactl demo

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest --numprocesses 4 --dist loadgroup --no-loadscope-reorder -m 'not cluster and not smoke'
	$(BIN)/pytest -m cluster tests/cluster

soak: dev
	$(BIN)/python -m tests.faults.soak

# The peer gets a virtual environment of its own, so that neither side runs on the other's pins.
.venv/peer/.installed: benchmarks/peer/requirements.txt
	$(PYTHON) -m venv .venv/peer
	.venv/peer/bin/python -m pip install --quiet --requirement $<
	@: >$@

bench: dev .venv/peer/.installed
	$(BIN)/python -m benchmarks.compare --peer-python .venv/peer/bin/python
	$(BIN)/python -m benchmarks.footprint
	$(BIN)/python -m benchmarks.wide
	$(BIN)/python -m benchmarks.cluster

# Rewrites the files that are made from the code.
generate: dev
	$(BIN)/python docs/configuration.py >docs/configuration.md
	$(BIN)/python -m orca_operator.reference

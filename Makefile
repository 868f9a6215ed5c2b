PYTHON ?= python3
BIN := .venv/bin
SOURCES := Snakefile rules

.PHONY: reproduce setup test lint test-slurm test-install format

reproduce: setup
	$(BIN)/seqreach run --cores all

setup: .venv/installed

.venv/installed: envs/requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "seqreach needs Python 3.11 or later: set PYTHON=...")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r envs/requirements.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PATH="$(CURDIR)/$(BIN):$$PATH" snakefmt --check $(SOURCES)
	$(BIN)/snakemake --lint

# Needs root, and Debian's slurm-wlm, munge and iproute2.
test-slurm: setup
	$(BIN)/pytest -m slurm

test-install: setup
	$(BIN)/pytest -m install

format: setup
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	PATH="$(CURDIR)/$(BIN):$$PATH" snakefmt $(SOURCES)

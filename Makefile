PYTHON ?= python3
BIN := .venv/bin
SOURCES := Snakefile rules workflow/Snakefile

.PHONY: reproduce record paper-search long-witnesses setup test lint test-slow test-slurm test-install test-gpu bench-gpu pack-gpu bench docs transcripts pictures format

reproduce: setup
	$(BIN)/seqreach run --cores all

# Witnesses hold their targets, so those of the books and the word list are not kept.
KEPT := data figures tables paper.pdf provenance.json measurements/prove/pythia-14m-* \
	measurements/reach/*/prose measurements/reach/*/random measurements/reach/*/many
INCLUDED := $(filter results/recorded/%,$(shell grep '^  - ' config/record.yaml))
record: $(INCLUDED) setup
	$(BIN)/seqreach run --cores all --configfile config/record.yaml
	rm -rf results/recorded/main && mkdir results/recorded/main
	cd results/main && tar -c $(KEPT) | tar -x -C ../recorded/main
	$(MAKE) docs pictures

# A part is measured only if its folder is missing. That of the norms needs no curves of its own.
results/recorded/parts/norms: TARGETS := tidy_law
results/recorded/parts/%: | setup
	$(BIN)/seqreach run $(TARGETS) --cores all --configfile config/record/$*.yaml
	mkdir -p $@ && cp -r results/$*/data $@

# A point's folder is named m-n-first target-targets.
paper-search: $(filter results/recorded/paper-search/%,$(INCLUDED))
results/recorded/paper-search/%: | setup
	set -- $(subst -, ,$*); $(BIN)/snakemake tidy_cramming --cores 1 --configfile config/record/paper-search.yaml \
		--config run=paper-search-$* "cramming={m: [$$1], lengths: [$$2], first_target: $$3, targets: $$4}"
	mkdir -p $@ && cp -r results/paper-search-$*/data $@

# Witnesses for the largest models, named model.dtype.passage. Each has the steps of its headline.
LONG := $(foreach model,pythia-410m pythia-1b,$(addprefix $(model).,float32.clocks float32.orchard float16.clocks))
long-witnesses: $(LONG:%=results/recorded/long/%.safetensors)
results/recorded/long/pythia-1b.%: STEPS := --steps 100
results/recorded/long/%.safetensors: | setup
	mkdir -p $(@D)
	set -- $(subst ., ,$*); $(BIN)/seqreach limit EleutherAI/$$1 --dtype $$2 $(STEPS) \
		--text config/long-prose/$$3.txt --out $@

setup: .venv/installed

.venv/installed: envs/requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "seqreach needs Python 3.11 or later: set PYTHON=...")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r envs/requirements.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadgroup

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PATH="$(CURDIR)/$(BIN):$$PATH" snakefmt --check $(SOURCES)
	$(BIN)/snakemake --lint

# Fetches Pythia-14M from the Hub.
test-slow: setup
	$(BIN)/pytest -m slow --numprocesses 2

# Needs root, and Debian's slurm-wlm, munge and iproute2.
test-slurm: setup
	$(BIN)/pytest -m slurm

test-install: setup
	$(BIN)/pytest -m install

# In a checkout that has Pythia-14M cached, or in the folder that pack-gpu makes.
ON_THE_GPU := HF_HUB_OFFLINE=1 PYTHONPATH=src:vendor $(firstword $(wildcard $(BIN)/python) $(PYTHON))
test-gpu:
	$(ON_THE_GPU) benchmarks/gpu.py

bench-gpu:
	$(ON_THE_GPU) benchmarks/gpu_speed.py

# For a machine with torch and transformers, but no network.
GPU_PYTHON ?= 3.12
pack-gpu: setup
	rm -rf build/gpu && mkdir -p build/gpu
	git ls-files Makefile src config benchmarks workflow | tar -c -T - | tar -x -C build/gpu
	$(BIN)/pip install --quiet --no-compile --target build/gpu/vendor --only-binary :all: \
		--python-version $(GPU_PYTHON) --constraint envs/requirements.txt cyclopts psutil pydantic webencodings
	$(BIN)/hf download EleutherAI/pythia-14m --include '*.json' --include '*.safetensors' \
		--local-dir build/gpu/model
	du -sh build/gpu

# The table beside a plain loop in docs/speed.md. Nothing else may run beside it.
TEXTS ?= config/prose/*.txt
LARGER := --model EleutherAI/pythia-160m
bench: setup
	$(BIN)/python benchmarks/speed.py throughput --threads 1 --text $(TEXTS)
	$(BIN)/python benchmarks/speed.py throughput --threads 1 $(LARGER) --text $(TEXTS)
	$(BIN)/python benchmarks/speed.py throughput --threads 2 $(LARGER) --text $(TEXTS)
	$(BIN)/python benchmarks/holding.py speed --threads 1 --text $(TEXTS)
	$(BIN)/python benchmarks/counting.py --threads 2
	$(BIN)/python benchmarks/memory.py --threads 1
	$(BIN)/python benchmarks/typed.py --threads 1 --baseline-targets 1 --text $(TEXTS)
	$(BIN)/python benchmarks/grow.py cost --threads 1 --model EleutherAI/pythia-14m --text $(TEXTS)
	$(BIN)/python benchmarks/speed.py solve --threads 2 --targets 2 $(LARGER) --text $(TEXTS)

docs: setup
	$(BIN)/python docs/generate.py

# Fetches Pythia-14M from the Hub.
transcripts: setup
	$(BIN)/python docs/transcripts.py

PICTURES := headline reproduced figure8
pictures: setup
	$(BIN)/seqreach run $(PICTURES) --cores all \
		--config redraw=results/recorded/main run=pictures 'figures={formats: [png]}'
	cp $(PICTURES:%=results/pictures/figures/%.png) docs/pictures

format: setup
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	PATH="$(CURDIR)/$(BIN):$$PATH" snakefmt $(SOURCES)

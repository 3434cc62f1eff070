PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: install table1 table2 test test-slow test-slurm test-notebooks test-package lint docs bench

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(None if (3, 11) <= sys.version_info[:2] <= (3, 14) else "denseridge needs Python 3.11 to 3.14. Name one, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/.with-%: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@

table1: install
	$(BIN)/denseridge run experiment=table1 replications=500

# Downloads FRED-MD unless DATA is the path of a local file: make table2 DATA=2021-09.csv
table2: install
	$(BIN)/denseridge run experiment=table2 $(if $(DATA),"data.path=$(DATA)")

test: $(VENV)/.with-test
	$(BIN)/pytest -n auto --maxprocesses 4

test-slow: $(VENV)/.with-test
	$(BIN)/pytest -n auto --maxprocesses 4 -m slow

# Starts a single-node cluster. Requires root, SLURM and munge.
test-slurm: $(VENV)/.with-test
	$(BIN)/pytest -m slurm

test-notebooks: $(VENV)/.with-dev
	$(BIN)/pytest -m notebooks

test-package: $(VENV)/.with-dev
	$(BIN)/pytest -m packaging

lint: $(VENV)/.with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Builds the manual as a site in build/site. Any warning is an error.
docs: $(VENV)/.with-docs
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning --conf-dir docs/sphinx --doctree-dir build/doctrees docs build/site

# Runs every benchmark, or a selection: make bench ONLY="table1 regressors"
# QUICK=1 uses small sizes and takes under five minutes.
# adelie needs --no-deps: its metadata requires NumPy 1, although it runs on NumPy 2.
bench: $(VENV)/.with-bench
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps adelie
	$(BIN)/python experiments/benchmarks/run.py $(if $(QUICK),--quick) $(ONLY)

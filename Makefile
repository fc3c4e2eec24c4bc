PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo quick test lint oracles bench site

# NVIDIA has no compiler for macOS, so there the demo checks a kernel that is compiled already.
CUDA := $(if $(filter Darwin,$(shell uname)),,cuda)

# Status 1 is a finding, which the demo is there to show.
demo: $(VENV)/installed-$(CUDA)
	$(BIN)/tilescope check examples/$(if $(CUDA),transpose.cu,matmul_sm80.ttgir) || test $$? = 1
	$(BIN)/tilescope show examples/matmul_sm80.ttgir

quick: $(VENV)/installed-test
	$(BIN)/pytest -q -n auto -m "not slow and not browser"

test: $(VENV)/installed-test
	$(BIN)/pytest -q -n auto

lint: $(VENV)/installed-lint node_modules/.package-lock.json
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	git grep -l --untracked '^// @ts-check' -- '*.js' | xargs -r npx biome lint --error-on-warnings
	npx tsc

# Real Triton, CuTe's C++ headers and a C compiler judge what we write. Needs g++ and 1.5 GB.
oracles: $(VENV)/installed-test $(VENV)/installed-vendors $(VENV)/tilelang-installed
	$(BIN)/pytest -q oracles

bench: $(VENV)/installed-test $(VENV)/installed-vendors
	$(BIN)/python -m benchmarks

site: $(VENV)/installed- node_modules/.package-lock.json
	$(BIN)/python site/build.py

node_modules/.package-lock.json: package-lock.json
	npm ci --silent

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed-: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	$(BIN)/python -m compileall -q src
	touch $@

# Without torch, which is gigabytes and which its oracle does without. `vendors` has the rest.
$(VENV)/tilelang-installed: Makefile | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps tilelang==0.1.16
	touch $@

$(VENV)/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$*]"
	$(BIN)/python -m compileall -q src
	touch $@

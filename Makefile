PYTHON ?= python$(shell cat .python-version)
BIN := $(CURDIR)/.venv/bin
# MongoDB and Chromium, where the machine has none: the tests drive the real ones.
export PATH := $(BIN):$(PATH):$(CURDIR)/.venv/services/bin

MAKEFLAGS += --jobs=2 # The services install while the rest does.

.PHONY: install demo test lint services lock

install: .venv/installed

.venv/installed: requirements.lock pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python \
		--requirement requirements.lock --editable .
	touch $@

demo: install
	$(BIN)/pestline demo

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

services:
	.ci/services .venv/services

test: lint services
	$(BIN)/python -m compileall -q pestline pipeline quality training # Tests start hundreds of commands.
	$(BIN)/pytest --numprocesses 2 --dist worksteal --durations 10

lock: install
	$(BIN)/uv pip compile --quiet --universal --upgrade --no-header --no-annotate \
		--all-extras --group dev --group benchmarks pyproject.toml --output-file requirements.lock

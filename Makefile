# Every target installs what it needs into .venv. PYTHON picks the interpreter that .venv is made from.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable

.PHONY: help run test test-slow test-cluster test-clients lint bench accuracy

help:
	@echo 'make run [ARGS="--port 9000"]    install, compile and serve'
	@echo 'make test                        the quick tests'
	@echo 'make test-slow                   the slow tests, some in Chromium if it is on PATH'
	@echo 'make test-cluster                on real PostgreSQL, SeaweedFS and Dask, which it installs and starts'
	@echo 'make test-clients                the Triton, KServe and MLServer clients, installed in .venv-clients'
	@echo 'make lint                        style, types and import layers'
	@echo 'make bench DATA=folder [ARGS=-h] time the library, server and command beside their peers'
	@echo 'make accuracy DATA=folder        held-out errors and training times beside gradient boosting'

run: .venv/compiled
	$(BIN)/svm serve $(ARGS)

test: .venv/installed-dev .venv/compiled
	$(BIN)/pytest -m 'not slow and not cluster' $(ARGS)

test-slow: .venv/installed-dev .venv/compiled
	$(BIN)/pytest -m 'slow and not cluster' $(ARGS)

test-cluster: .venv/installed-dev .venv/compiled
	tests/cluster/install-services.sh "$(CURDIR)/.venv-services"
	PATH="$$PATH:$(CURDIR)/.venv-services/bin" $(BIN)/pytest -m cluster $(ARGS)

test-clients: .venv/installed-dev .venv/compiled .venv-clients/installed
	CLIENTS_PYTHON=.venv-clients/bin/python $(BIN)/pytest tests/clients $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

bench: .venv/installed-bench .venv/compiled
	$(if $(DATA),,$(error Name the folder of data sets: make bench DATA=folder (see docs/performance.md)))
	@$(BIN)/python -m benchmarks "$(DATA)" $(ARGS)

accuracy: .venv/installed-bench .venv/compiled
	$(if $(DATA),,$(error Name the folder of data sets: make accuracy DATA=folder (see docs/accuracy.md)))
	@$(BIN)/python -m benchmarks.accuracy "$(DATA)" $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("This needs Python 3.11 or later. Name one: make run PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	@touch $@

.venv/installed-dev .venv/installed-bench: .venv/installed-%: .venv/installed
	$(INSTALL) '.[$*]'
	@touch $@

.venv/compiled: .venv/installed $(shell find svm_core -name '*.py')
	$(BIN)/python -m svm_core.warmup
	@touch $@

# The clients pin libraries that conflict with ours.
.venv-clients/installed: tests/clients/requirements.txt
	$(PYTHON) -m venv --clear .venv-clients
	.venv-clients/bin/python -m pip install --quiet --disable-pip-version-check --no-deps --no-compile --requirement $<
	@touch $@

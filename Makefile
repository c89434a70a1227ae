PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt
export PATH := $(CURDIR)/$(BIN):$(PATH):$(CURDIR)/.mongodb/bin
export PCDATA_TEST_DATA ?= $(abspath ../shared/data)

.PHONY: demo test lint bench wheel-check schemas setup setup-dev

demo: setup
	$(BIN)/pcdata build demo

test: setup-dev
	$(BIN)/pytest --quiet --numprocesses 2 --dist loadfile

lint: setup-dev node_modules/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

bench: setup-dev
	$(BIN)/python -m benchmarks $(ARGS)

wheel-check: setup-dev
	$(BIN)/python scripts/check_wheel.py
	$(BIN)/python scripts/check_platforms.py

schemas: setup
	$(BIN)/python scripts/write_schemas.py

setup: .venv/.base
	@sh scripts/install_system.sh libdlib-data libzbar0

setup-dev: setup .venv/.dev
	@sh scripts/install_system.sh chromium
	@sh scripts/install_mongodb.sh

.venv/.base: pyproject.toml constraints.txt
	@echo "Installing pcdata and its Python packages in .venv (a few minutes the first time)"
	@$(PYTHON) -c "import ensurepip" 2>/dev/null || sh scripts/install_system.sh python3-venv
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	@touch $@

.venv/.dev: .venv/.base
	@echo "Installing the test tools, Dask and PyTorch in .venv"
	$(INSTALL) --editable ".[dev,dask,docface,onnx]"
	@touch $@

node_modules/.installed: package.json
	@command -v npm >/dev/null || sh scripts/install_system.sh nodejs npm
	npm install --silent --no-audit --no-fund
	@touch $@

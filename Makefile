PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(VENV) --constraint constraints.txt

# Nothing is compiled at install time, so Python must keep what it compiles on first import.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-gpu test-lowest lint

# The suite `quick` includes `fno`, which needs the extra of that name.
run: $(VENV)/.installed-fno
	$(BIN)/mnobench run

test: $(VENV)/.installed-test
	$(BIN)/pytest --numprocesses auto

# Compares every architecture and task on a GPU with the CPU, and times `quick` and a Darcy fit.
test-gpu: $(VENV)/.installed-test
	$(BIN)/python tests/on_gpu.py

# The tests with the oldest version that pyproject.toml allows of each package that it names.
test-lowest:
	$(PYTHON) -m venv --clear $(VENV)-lowest
	$(VENV)-lowest/bin/python -m pip install --quiet uv
	$(VENV)-lowest/bin/uv pip install --quiet --python $(VENV)-lowest --resolution lowest-direct \
		--editable '.[test]'
	$(VENV)-lowest/bin/pytest --numprocesses auto

lint: $(VENV)/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# pip fetches torch, so that its settings choose the build. uv installs the rest much faster.
$(BIN)/uv: constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt torch uv
	touch $@

$(VENV)/.installed-%: pyproject.toml $(BIN)/uv
	$(INSTALL) --editable '.[$*]'
	touch $@

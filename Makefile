PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip --disable-pip-version-check install --quiet $(PIP_OPTIONS)
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile --no-loadscope-reorder
TORCH := torch==2.13.0

.PHONY: demo test test-all lint install install-dev

demo: install
	$(BIN)/copylift demo

test: $(VENV)/installed-dev
	$(PYTEST) -m 'not slow'

test-all: $(VENV)/installed-dev
	$(PYTEST)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(VENV)/installed

install-dev: $(VENV)/installed-dev

$(VENV)/installed: pyproject.toml $(VENV)/has-torch
	$(INSTALL) --editable .
	@touch $@

$(VENV)/installed-dev: pyproject.toml $(VENV)/has-torch
	$(INSTALL) --editable '.[dev]'
	@touch $@ $(VENV)/installed

# PyPI's torch for Linux brings gigabytes of CUDA, so without an NVIDIA GPU ask for the CPU build by name.
$(VENV)/has-torch:
	@$(PYTHON) -c 'import sys; (3, 11) <= sys.version_info < (3, 14) or sys.exit("copylift needs Python 3.11 to 3.13: run make PYTHON=python3.13")'
	$(PYTHON) -m venv $(VENV)
	@echo "Installing into $(VENV). This takes a minute or two, once."
	@if [ "$$(uname)" != Linux ] || nvidia-smi -L >/dev/null 2>&1; then \
		$(INSTALL) '$(TORCH)'; \
	else \
		$(INSTALL) '$(TORCH)+cpu' 2>/dev/null || \
		$(INSTALL) '$(TORCH)+cpu' --extra-index-url https://download.pytorch.org/whl/cpu; \
	fi
	@touch $@

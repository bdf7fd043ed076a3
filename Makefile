VENV ?= .venv
BIN := $(VENV)/bin
PYTHON ?= python$(shell cat .python-version)

.PHONY: demo test lint

demo: $(VENV)/.installed
	$(BIN)/monai-hrnet demo

test: $(VENV)/.developing
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile

lint: $(VENV)/.developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q --no-compile -e .
	touch $@

$(VENV)/.developing: $(VENV)/.installed
	$(BIN)/pip install -q --no-compile -e ".[test,lint]"
	touch $@

PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint docs

demo: .venv/product.stamp
	$(BIN)/hpo compare cnn1d --data digits --set max_epochs=3 -s random -s ga -s pso -s a2c -s tpe -s auto --seeds 3 --trials 10

test: .venv/all.stamp
	$(BIN)/pytest -n 2

lint: .venv/all.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/all.stamp
	$(BIN)/sphinx-build --fail-on-warning docs build/manual

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/product.stamp: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/all.stamp: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[all]"
	touch $@ .venv/product.stamp

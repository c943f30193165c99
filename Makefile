PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/.installed
	mkdir -p build
	$(BIN)/shrinkboost fit examples/rand_health.csv --target visits --loss poisson --groups person \
		-o build/visits.sb --report build/report.html
	$(BIN)/shrinkboost explain build/visits.sb examples/rand_health.csv --row 0
	$(BIN)/shrinkboost predict build/visits.sb examples/rand_health.csv -o build/visits.csv
	head -n 4 build/visits.csv

test: .venv/.installed-dev
	$(BIN)/pytest -q -rs -n 2

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Some of the cases: make bench ONLY=commands:
bench: .venv/.installed-bench
	$(BIN)/python -m benchmarks $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@ .venv/.installed

.venv/.installed-bench: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[bench]"
	touch $@ .venv/.installed-dev .venv/.installed

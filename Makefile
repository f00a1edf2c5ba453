PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/demo-installed  ## An embedded broker, the worker and simulated feeds
	$(BIN)/streamhmm demo $(ARGS)

test: .venv/dev-installed
	$(BIN)/streamhmm compile
	$(BIN)/pytest -n 2 $(ARGS)

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.PRECIOUS: .venv/%-installed
.venv/%-installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

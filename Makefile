PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-quick test-bounds lint

demo: .venv/demo-installed  ## An embedded broker, the worker and simulated feeds
	$(BIN)/streamhmm demo $(ARGS)

test: .venv/dev-installed
	$(BIN)/streamhmm compile
	$(BIN)/pytest -n 2 $(ARGS)

test-quick: .venv/dev-installed  ## What needs no server, browser or long compilation
	$(BIN)/pytest -n 2 -m "not slow" tests/hmm tests/engine tests/formats tests/storage tests/cli $(ARGS)

test-bounds: .venv/dev-installed  ## The kernels again, with every index checked
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -n 2 -m "not slow" tests/hmm tests/engine $(ARGS)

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

PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-quick test-compiling test-bounds test-lowest lint

demo: .venv/demo-installed  ## An embedded broker, the worker and simulated feeds
	$(BIN)/streamhmm demo $(ARGS)

test: .venv/dev-installed
	$(BIN)/streamhmm compile
	$(BIN)/pytest -n 3 -m "not compiling" $(ARGS)

test-compiling: .venv/dev-installed  ## The two that compile every kernel afresh: a wheel, and another layout
	$(BIN)/pytest -n 2 -m compiling $(ARGS)

test-quick: .venv/dev-installed  ## What needs no server, browser or long compilation
	$(BIN)/pytest -n 2 -m "not slow and not compiling" tests/hmm tests/engine tests/formats tests/storage tests/cli $(ARGS)

test-bounds: .venv/dev-installed  ## The kernels again, with every index checked
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -n 2 -m "not slow" tests/hmm tests/engine $(ARGS)

test-lowest: .venv/dev-installed  ## A worker, refits and files, on the oldest libraries allowed
	$(PYTHON) -m venv --clear .venv/lowest
	$(BIN)/uv pip compile --quiet --no-deps --resolution lowest-direct --extra demo --extra nats \
		pyproject.toml --output-file .venv/lowest/oldest.txt
	.venv/lowest/bin/pip install --quiet --constraint .venv/lowest/oldest.txt --editable ".[demo,nats]" \
		hypothesis psutil pytest pytest-timeout trustme
	.venv/lowest/bin/pytest tests/service/test_worker.py tests/service/test_refit_faults.py \
		tests/storage/test_format.py tests/formats $(ARGS)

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

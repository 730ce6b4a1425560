PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: run test test-slow lint benchmark

run: .venv/installed
	$(BIN)/python experiments/run.py --config targeted_isp.yaml $(ARGS)

test: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -m "not slow" -n auto --maxprocesses=4 --dist=worksteal $(ARGS)

test-slow: .venv/lenses .venv/peers
	$(BIN)/python -m pytest -m slow $(ARGS)

benchmark: .venv/peers
	$(BIN)/python -m benchmarks $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

.venv/lenses: .venv/installed
	$(BIN)/python -m pip install --quiet --editable ".[dev,lenses]"
	touch $@

# torchattacks pins a release of requests that W&B cannot use, and needs none of its own here.
.venv/peers: .venv/installed
	$(BIN)/python -m pip install --quiet --editable ".[dev,peers]"
	$(BIN)/python -m pip install --quiet --no-deps "torchattacks==3.5.1"
	touch $@

PYTHON ?= python3
BIN := .venv/bin
WITH_TESTS := PYTHONPATH=tests$${PYTHONPATH:+:$$PYTHONPATH}

.PHONY: demo test lint bench crash promises api installs

# The local model by default; RAILGRAPH_MODEL=openai:gpt-5-mini moves it to a hosted one.
demo: .venv/.installed
	$(BIN)/railgraph run examples/glossary/pipeline.py

# Many tests start a process, which would compile the source anew where Python writes no bytecode.
test: .venv/.installed-dev
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest --numprocesses 4 --dist loadfile

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.installed-bench
	$(BIN)/python benchmarks/ranking.py
	$(WITH_TESTS) $(BIN)/python benchmarks/prompt_size.py
	$(WITH_TESTS) $(BIN)/python benchmarks/delegation.py
	$(BIN)/python benchmarks/intents.py
	$(WITH_TESTS) $(BIN)/python benchmarks/control_server.py
	$(WITH_TESTS) $(BIN)/python benchmarks/run_list.py
	$(WITH_TESTS) $(BIN)/python benchmarks/rate_limits.py
	$(WITH_TESTS) $(BIN)/python benchmarks/workers.py
	$(WITH_TESTS) $(BIN)/python benchmarks/side_by_side.py

crash: .venv/.installed-dev
	$(WITH_TESTS) $(BIN)/python -m crashes.harness
	$(WITH_TESTS) $(BIN)/python -m crashes.harness --agents

promises: .venv/.installed-dev
	$(WITH_TESTS) $(BIN)/python -m promises.stored
	$(WITH_TESTS) $(BIN)/python -m promises.surface

installs:
	$(PYTHON) .ci/installs

api: .venv/.installed-dev
	$(WITH_TESTS) $(BIN)/python -m promises.reference

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[all]'
	@touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@ .venv/.installed

.venv/.installed-bench: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[bench]'
	@touch $@ .venv/.installed .venv/.installed-dev

BIN := .venv/bin

.PHONY: help setup demo test lint tools stop lock bench faults

help: ## List these targets.
	@sed -n 's/^\([a-z]*\):.*## /make \1	/p' Makefile | expand -t 14

setup: ## Install what Runstone needs, and leave .venv/bin/runstone.
	@ops/setup.sh run

demo: setup ## Run the example challenges from end to end.
	$(BIN)/runstone demo $(ARGS)

test: ## Install the test tools too, lint, and run every test.
	@ops/setup.sh test
	@$(MAKE) --no-print-directory lint
	$(BIN)/pytest --numprocesses=3 --dist=loadfile $(ARGS)

lint: tools ## Check style, types and the direction of imports.
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup tools ## Run the benchmarks.
	$(BIN)/python -m ops.bench $(ARGS)

faults: setup tools ## Run episodes while killing their processes.
	$(BIN)/python -m ops.faults $(ARGS)

stop: ## Stop the private Docker engine, if set-up started one.
	@ops/docker-engine.sh stop

lock: ## Pin pyproject.toml's dependencies. ARGS=--upgrade moves the pins on.
	@test -x $(BIN)/uv || ops/setup.sh tools
	$(BIN)/uv pip compile pyproject.toml --group dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements.lock $(ARGS)

tools:
	@ops/setup.sh tools

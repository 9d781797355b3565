BIN := .venv/bin

.PHONY: setup test test-extended test-faults test-setups lint format configs

setup:
	@recipes/setup.sh

test: setup
	$(BIN)/pytest -q -n 2 -m "not extended"

test-extended: setup
	$(BIN)/pytest -q -n 2 -m extended

test-faults: setup
	KILLS=50 $(BIN)/pytest -q -n 2 tests/faults

test-setups: setup
	tests/setups.sh

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/shellcheck .ci/run recipes/*.sh preprocess/*.sh benchmarks/*.sh tests/*.sh

configs: setup
	for path in fairseq_aggmtl/configs/*.yaml; do \
	  $(BIN)/aggmtl preset $$(basename $$path .yaml) --yaml >$$path || exit; \
	done

format: setup
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

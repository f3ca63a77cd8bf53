PYTHON ?= python3
ENGINE ?= local
BIN := .venv/bin

.PHONY: demo test lint bench bench-long install java lock

demo: .venv/$(if $(filter spark,$(ENGINE)),test,base).installed java
	@$(BIN)/foldin demo --engine $(ENGINE) $(if $(FILE),"$(FILE)") $(if $(ITEMS),--items "$(ITEMS)") $(if $(ONCE),--once)

install: .venv/base.installed

test: lint java
	@scripts/ensure-tools .venv
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

lint: .venv/test.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

TABLES := stream latency costs fold_in train retrain solver reading scaling calls top serving restart
BENCH_OPTIONS := $(if $(REAL),--real "$(REAL)" --write) $(if $(ROUNDS),--rounds $(ROUNDS))
bench: .venv/bench.installed .venv/quix/installed java
	@set -ex; for name in $(TABLES); do $(BIN)/python -m benchmarks.$$name $(BENCH_OPTIONS); done

bench-long: .venv/bench.installed java
	@set -ex; for name in spark soak; do $(BIN)/python -m benchmarks.$$name $(BENCH_OPTIONS); done
	$(BIN)/python -m benchmarks.drift

.venv/quix/installed: requirements/quix.txt
	$(PYTHON) -m venv .venv/quix
	@.venv/quix/bin/pip install --quiet --require-hashes --no-deps -r $<
	@touch $@

java: .venv/base.installed
	@scripts/ensure-java .venv

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("foldin needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/%.installed: requirements/%.txt pyproject.toml | $(BIN)/pip
	@echo "Installing the packages in $<"
	@$(BIN)/pip install --quiet --require-hashes --no-deps -r $<
	@$(BIN)/pip install --quiet --no-deps --no-build-isolation -e .
	@touch $@

# Needs uv. The smaller sets are held to the versions of the larger ones.
PIN := uv pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header --no-annotate
COMPILE := $(PIN) pyproject.toml --group build
lock:
	$(PIN) --group quix -o requirements/quix.txt
	$(COMPILE) --all-extras --group bench -o requirements/bench.txt
	$(COMPILE) --all-extras --group test -c requirements/bench.txt -o requirements/test.txt
	$(COMPILE) --all-extras -c requirements/test.txt -o requirements/image.txt
	$(COMPILE) -c requirements/test.txt -o requirements/base.txt

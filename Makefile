# The first that is new enough: on EL9, python3 is 3.9.
PYTHON ?= $(shell for python in python3 python3.12 python3.13 python3.11; do \
	$$python -c 'import tomllib' 2>/dev/null && echo $$python && break; done)
# Real-pool tests mostly wait, so more run at once than there are cores.
JOBS ?= 5
BIN := .venv/bin

.PHONY: demo quick test lint compiled daemons bench deb rpm test-systemd grafana check-grafana

demo: .venv/.runs
	@$(BIN)/python -m devpool.demo

quick: lint compiled
	$(BIN)/pytest -n auto -m 'not pool and not slow'

test: lint compiled daemons
	$(BIN)/pytest -n $(JOBS) --dist worksteal $(TESTS)

lint: .venv/.develops
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The tests start hundreds of processes, some as accounts that cannot write the compiled modules.
compiled: .venv/.runs
	$(BIN)/python -m compileall -q condorwatch devpool

# Tests that need daemons which could not be had say so when they skip.
daemons: .venv/.runs
	-$(BIN)/python -m devpool.daemons $(or $(CONDORWATCH_TEST_VERSIONS),23 25)

bench: compiled daemons
	$(BIN)/python -m benchmarks $(BENCH)

deb rpm: | $(BIN)/python
	$(BIN)/python packaging/build_package.py $@

test-systemd: .venv/.develops
	$(BIN)/python -m devpool.systemd_host $(EARLIER)

grafana: .venv/.develops
	$(BIN)/python config/grafana/generate_alerts.py > config/grafana/alerts.yaml
	$(BIN)/python config/grafana/generate_dashboard.py > config/grafana/dashboard.json

check-grafana:
	devpool/grafana-schema/check config/grafana/dashboard.json

$(BIN)/python:
	$(or $(PYTHON),$(error this needs Python 3.11 or newer; on EL9, run `dnf install python3.12`)) -m venv .venv

.venv/.runs: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/.develops: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@ .venv/.runs

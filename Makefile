PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: install demo test bench lint reference constraints

install: .venv/.dev

demo: .venv/.demo
	$(BIN)/unbunch demo --limits street

# Tests often wait for a server or a browser, so three workers suit two cores.
test: .venv/.dev
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

# Needs Linux, wrk and redis-server.
bench: .venv/.bench
	$(BIN)/python -m benchmarks.serving.speed
	$(BIN)/python -m benchmarks.serving.strain
	$(BIN)/python -m benchmarks.serving.scale
	$(BIN)/python -m benchmarks.serving.stalls
	$(BIN)/python -m benchmarks.serving.faults

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# After a change to a command or a route: writes their pages of the manual.
reference: .venv/.dev
	$(BIN)/python -m docs.write_reference

# After a change of dependencies: pins what is installed.
constraints:
	$(BIN)/pip freeze --exclude-editable | sed -E 's/^torch( @ |==).*/torch==2.13.0/' > constraints.txt

# Checked first, since a .venv of too old a Python would be kept, and fail every later try.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "Unbunch needs Python 3.11 or later. Name one, as in: make PYTHON=python3.11 demo"; exit 1; }
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || \
		{ echo "This Python cannot make environments. On Debian or Ubuntu: apt-get install python3-venv"; exit 1; }
	$(PYTHON) -m venv .venv

# With the fast simulator, for a machine that lacks SUMO's system libraries.
.venv/.demo: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Unbunch and its simulators in .venv. This takes a minute or two."
	$(PIP) --editable '.[sim,sumo]'
	touch $@

.venv/.bench: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable '.[bench]'
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing everything in .venv. On Linux, torch brings several GB: docs/guides/install.md says how to avoid that."
	$(PIP) torch==2.13.0
	$(PIP) --editable '.[dev]'
	touch $@ .venv/.demo

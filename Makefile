PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip --quiet --disable-pip-version-check

# One shell word, whatever was typed: $(value) keeps make from expanding the "$2" of "$200".
quoted = '$(subst ','\'',$(value $(1)))'

.PHONY: install run report test lint test-recorded test-llama test-clis test-isolation test-crashes test-schedulers
.PHONY: test-workflows test-browser test-cluster test-install test-soak install-cluster
.PHONY: bench bench-search bench-noise bench-library bench-reports bench-results lock

install: .venv/.installed

install-cluster: .venv/.cluster

run: install
	@$(BIN)/harness run $(if $(value TASK),$(call quoted,TASK)) --budget=$(call quoted,BUDGET) \
		$(if $(value ROUTES),--routes=$(call quoted,ROUTES)) $(ARGS); \
		code=$$?; command -v harness >/dev/null || echo "Here, harness means $(BIN)/harness." >&2; exit $$code

report: install
	@$(BIN)/harness report $(ARGS)

test: .venv/.dev
	$(BIN)/pytest -q -n 3 --dist loadgroup -m "not slow" $(ARGS)

lint: .venv/.dev .venv/.cluster
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	for example in examples/*/; do $(BIN)/mypy $$example || exit; done
	$(BIN)/lint-imports --no-logo

test-recorded: .venv/.dev
	RECORDINGS=$(call quoted,RECORDINGS) CASSETTES=$(call quoted,CASSETTES) \
		$(BIN)/pytest -q -rs tests/recorded $(ARGS)

test-llama: .venv/.dev .venv/.llama
	$(BIN)/pytest -q -s tests/llama $(ARGS)

test-isolation: .venv/.dev
	$(BIN)/pytest -q -n 3 tests/isolation $(ARGS)

test-workflows: .venv/.dev
	$(BIN)/pytest -q -n 3 -m slow $(ARGS)

test-cluster: .venv/.dev .venv/.cluster
	$(BIN)/pytest -q -n 2 tests/cluster $(ARGS)

test-install: .venv/.dev
	$(BIN)/pytest -q -n 2 tests/install $(ARGS)

test-crashes: .venv/.dev
	$(BIN)/pytest -q -n 2 -rP tests/crashes $(ARGS)

test-soak: .venv/.dev
	$(BIN)/pytest -q -n 2 -rP tests/soak $(ARGS)

test-browser: .venv/.dev .venv/.browser
	$(BIN)/pytest -q tests/browser $(ARGS)

test-schedulers: .venv/.dev
	$(BIN)/pytest -q tests/schedulers $(ARGS)

bench: .venv/.dev .venv/.cluster .cache/peers/.installed .cache/proxy/.installed
	$(BIN)/python -m benchmarks.overhead --peers .cache/peers/bin/python --proxy .cache/proxy/bin/python $(ARGS)

bench-search bench-noise bench-reports: bench-%: .venv/.dev
	$(BIN)/python -m benchmarks.$* $(ARGS)

bench-library: .venv/.dev
	$(BIN)/python -m benchmarks.noise_library $(ARGS)

# AlgoTune's tasks get a Python of their own, and only if they are to be run.
bench-results: install $(if $(value ALGOTUNE),.cache/algotune/.installed)
	@$(BIN)/python -m benchmarks.results --budget=$(call quoted,BUDGET) \
		$(if $(value ALGOTUNE),--algotune=$(call quoted,ALGOTUNE) --python=.cache/algotune/bin/python) \
		$(if $(value ROUTES),--routes=$(call quoted,ROUTES)) $(ARGS)

# With only loopback, since harness meter leaves a CLI free to call its maker.
test-clis: .venv/.dev .cache/clis/.installed
	PATH="$(CURDIR)/.cache/clis/node_modules/.bin:$$PATH" \
		bwrap --dev-bind / / --unshare-net $(BIN)/pytest -q -n 2 tests/clis $(ARGS)

# Needs uv and npm.
LOCK := uv pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header --no-annotate
lock:
	$(LOCK) pyproject.toml --group build -o requirements/run.txt
	$(LOCK) pyproject.toml --extra cluster -c requirements/run.txt -o requirements/cluster.txt
	$(LOCK) --group dev -c requirements/run.txt -c requirements/cluster.txt -o requirements/dev.txt
	$(LOCK) --group peers -c requirements/run.txt -o requirements/peers.txt
	$(LOCK) --group algotune -o requirements/algotune.txt
	$(LOCK) --group proxy -o requirements/proxy.txt
	$(LOCK) --group llama -c requirements/run.txt -c requirements/dev.txt -o requirements/llama.txt
	$(LOCK) --group browser -c requirements/run.txt -c requirements/dev.txt -o requirements/browser.txt
	cd tests/clis && npm install --package-lock-only --omit-lockfile-registry-resolved

.venv/.installed: pyproject.toml requirements/run.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "harness needs Python 3.11 or later: try make PYTHON=python3.12 ..." >&2; exit 2; }
	@echo "Installing into .venv ..." >&2
	@$(PYTHON) -m venv .venv >&2 || \
		{ echo "Python could not make a venv. On Debian and Ubuntu: sudo apt install python3-venv" >&2; exit 2; }
	@$(PIP) install --require-hashes -r requirements/run.txt >&2
	@$(PIP) install --no-deps --no-build-isolation --editable . >&2
	@touch $@

.venv/.%: requirements/%.txt .venv/.installed
	@$(PIP) install --require-hashes -r $< >&2
	@touch $@

.cache/peers/.installed .cache/proxy/.installed .cache/algotune/.installed: .cache/%/.installed: requirements/%.txt
	@$(PYTHON) -m venv $(@D)
	@$(@D)/bin/python -m pip --quiet --disable-pip-version-check install --require-hashes -r $< >&2
	@touch $@

.cache/clis/.installed: tests/clis/package.json tests/clis/package-lock.json
	@node -e 'process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)' || \
		{ echo "the agent CLIs need Node.js 22.19 or later" >&2; exit 2; }
	@mkdir -p $(@D) && cp $^ $(@D) && cd $(@D) && npm ci --no-audit --no-fund >&2
	@touch $@

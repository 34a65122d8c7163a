# Each target sets up what it needs. `make help` lists them.

PYTHON ?= python3
VENV ?= .venv
PEERS ?= .venv-peers
OLDEST ?= .venv-oldest
BIN := $(VENV)/bin

# Container images often set this. Each process that a test or a benchmark starts would then compile the source again.
unexport PYTHONDONTWRITEBYTECODE

# $(call flag,NAME,name) is --name=VALUE if NAME was given on the command line, and not merely found in the environment.
flag = $(if $(filter command line,$(origin $1)),--$2="$($1)")

.PHONY: help run sample test test-oldest lint docs dist wheels lock bench bench-learning bench-scale chaos clean
.DELETE_ON_ERROR:

help: ## List the targets.
	@sed -n 's/^\([a-z-]*\):.*## /\1|/p' Makefile | awk -F'|' '{ printf "make %-12s %s\n", $$1, $$2 }'

run: $(VENV)/.has-run ## Print the titles of a sample site, or of your own list: URLS=file ARGS="--delay 1"
	@$(if $(URLS),$(BIN)/scraperctl run "$(patsubst ~/%,$(HOME)/%,$(URLS))",$(BIN)/python -m sample.demo) $(ARGS)

sample: $(VENV)/.has-run ## Serve the sample site, for the manual.
	@$(BIN)/python -m sample $(ARGS)

test: $(VENV)/.has-test ## Run the tests. ARGS=--postgres adds those that need PostgreSQL.
	$(BIN)/python -m pytest -n 4 --dist worksteal $(ARGS)

test-oldest: $(OLDEST)/.has-oldest ## Run the tests with each dependency at its lower bound in setup.cfg.
	$(OLDEST)/bin/python -m pytest -n 4 --dist worksteal $(ARGS)

lint: $(VENV)/.has-lint ## Check style, types and imports.
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

docs: $(VENV)/.has-run ## Generate the references in docs/reference/.
	$(BIN)/python -m scraperctl.manual docs/reference

dist: $(VENV)/.has-lint ## Build the sdist, and the wheel from it, into dist/.
	rm -rf dist
	$(BIN)/python -m build --quiet

wheels: $(VENV)/.has-lint ## Check that each dependency has wheels for x86_64 and arm64, on Python 3.11 to 3.14.
	UV=$(BIN)/uv .ci/check-wheels

lock: ## Lock the newest versions into constraints.txt.
	$(PYTHON) .ci/lock.py

bench: $(VENV)/.has-bench $(PEERS)/.has-peers ## Measure speed: ONLY=titles,profile ROUNDS=3 SECONDS=6 PAGES=folder
	@.ci/need nginx chromium-headless-shell node-react node-react-dom $(if $(ONLY),$(if $(findstring postgres,$(ONLY))$(findstring database,$(ONLY))$(findstring nodes,$(ONLY)),postgresql),postgresql)
	@$(BIN)/python -m bench.speed --peers=$(PEERS)/bin/python \
		$(call flag,ONLY,only) $(call flag,ROUNDS,rounds) $(call flag,SECONDS,seconds) $(call flag,PAGES,pages)

bench-learning: $(VENV)/.has-bench $(PEERS)/.has-peers ## Measure extraction without selectors: PAGES=folder
	@$(BIN)/python -m bench.learning --peers=$(PEERS)/bin/python $(call flag,PAGES,pages)

bench-scale: $(VENV)/.has-bench ## Measure at scale: ONLY=lists,slots,queue,changes,levels,load,alarms,judging,history NAMES=1000 SLOTS=20,100,1000 QUEUED=1k,10k,100k STORE=sqlite SIZES=1M,10M SHAPES=shared,own SECONDS=60 SHORT=30k PRODUCTS=100k PAGES=folder
	@.ci/need nginx $(if $(filter postgres,$(STORE))$(findstring load,$(or $(ONLY),load)),postgresql)
	@$(BIN)/python -m bench.scale $(call flag,ONLY,only) $(call flag,SLOTS,slots) $(call flag,QUEUED,queued) \
		$(call flag,STORE,store) $(call flag,SIZES,sizes) $(call flag,SHAPES,shapes) \
		$(call flag,SECONDS,seconds) $(call flag,SHORT,short) $(call flag,PRODUCTS,products) $(call flag,NAMES,names) $(call flag,PAGES,pages)

chaos: $(VENV)/.has-bench ## Kill and freeze daemons at work: SIZE=200k FAULTS=200 NODES=1 SEED=1
	@.ci/need chromium-headless-shell $(if $(filter-out 1,$(NODES)),postgresql)
	@$(BIN)/python -m bench.chaos \
		$(call flag,SIZE,size) $(call flag,FAULTS,faults) $(call flag,NODES,nodes) $(call flag,SEED,seed)

clean: ## Remove the environments and all that was built.
	rm -rf $(VENV) $(PEERS) $(OLDEST) build dist *.egg-info .*_cache .hypothesis

# pip is the last thing that venv installs, so an environment that was cut short is made again.
$(BIN)/pip $(PEERS)/bin/pip $(OLDEST)/bin/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' \
		|| { echo "scraperd needs Python 3.11 or later. Name one: make PYTHON=python3.13 $(MAKECMDGOALS)" >&2; exit 1; }
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || .ci/need python3-venv
	@$(PYTHON) -m venv $(@:/bin/pip=)

$(VENV)/.has-test $(VENV)/.has-lint $(VENV)/.has-bench: EXTRAS = [postgres,parquet,$(@F:.has-%=%)]
$(VENV)/.has-%: setup.cfg constraints.txt | $(BIN)/pip
	@echo "Installing into $(VENV)" >&2
	@$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable ".$(EXTRAS)" >&2
	@touch $(VENV)/.has-run $@

# Each `name[extra]>=version` becomes the constraint `name==version`. Old versions have wheels only for older Pythons.
$(OLDEST)/.has-oldest: setup.cfg | $(OLDEST)/bin/pip
	@echo "Installing the oldest versions into $(OLDEST)" >&2
	@sed -nE 's/^ +([A-Za-z0-9._-]+)(\[.*\])?>=([0-9.]+).*/\1==\3/p' setup.cfg > $(OLDEST)/constraints.txt
	@$(OLDEST)/bin/pip install --quiet --disable-pip-version-check --constraint $(OLDEST)/constraints.txt \
		--editable ".[postgres,parquet,test]" >&2
	@touch $@

$(PEERS)/.has-peers: bench/peers/requirements.txt | $(PEERS)/bin/pip
	@echo "Installing the peers into $(PEERS)" >&2
	@$(PEERS)/bin/pip install --quiet --disable-pip-version-check --requirement $< >&2
	@touch $@

PYTHON ?= python3
PYTHON_VERSION := $(shell cat .python-version)
# pygmo and fcmaes have wheels only for these versions. uv finds or downloads one.
PEER_PYTHON ?= >=3.11,<3.14
BIN := .venv/bin
READY := .venv/.ready-$(PYTHON_VERSION)
IS_SUPPORTED := -c "import sys; sys.exit(sys.version_info < tuple(map(int, '$(PYTHON_VERSION)'.split('.'))))"
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode
# A file stays with one worker, since a notebook's cells share a kernel.
PARALLEL := --numprocesses logical --maxprocesses 4 --dist loadfile --no-loadscope-reorder

.PHONY: setup reproduce test test-unit test-book lint lab book slides bench lsgo refresh seeds study lock

setup: $(READY)

$(READY): requirements.lock pyproject.toml
	$(if $(shell $(PYTHON) $(IS_SUPPORTED) && echo supported),,\
		$(error qevo needs Python $(PYTHON_VERSION) or later, but $(PYTHON) is $(shell $(PYTHON) --version 2>&1)))
	@$(BIN)/python $(IS_SUPPORTED) 2>/dev/null || $(PYTHON) -m venv --clear .venv
	test -x $(BIN)/pip || $(BIN)/python -m ensurepip --default-pip
	$(BIN)/python -m pip install --quiet uv
	$(INSTALL) --requirement requirements.lock --editable .
	touch $@

reproduce: $(READY)
	$(BIN)/qevo reproduce

test: $(READY)
	$(BIN)/pytest -q $(PARALLEL)

test-unit: $(READY)
	$(BIN)/pytest -q $(PARALLEL) tests/unit

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Without shell_command, a terminal may be a login shell, whose profile resets PATH.
# app_settings_dir enables saving widget state, without which a reopened notebook shows an error for each slider.
lab: $(READY)
	PATH="$(CURDIR)/$(BIN):$$PATH" jupyter lab notebooks/00_start_here.ipynb --ServerApp.root_dir=. \
		--LabApp.app_settings_dir="$(CURDIR)/notebooks/.lab" \
		--ServerApp.terminado_settings="{'shell_command': ['$${SHELL:-sh}']}"

book: $(READY)
	rm -rf _book/html
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --doctree-dir _book/doctrees \
		--conf-dir docs . _book/html
	cp _book/html/README.html _book/html/index.html
	@echo "Open _book/html/index.html"

slides: $(READY)
	rm -rf _book/slides
	$(BIN)/python docs/slides.py _book/slides

test-book: book
	$(INSTALL) --constraint requirements.lock --editable ".[browser]"
	$(BIN)/pytest -q tests/docs/book

bench: $(READY)
	$(INSTALL) --constraint requirements.lock --editable ".[bench]"
	$(BIN)/uv venv --quiet --no-project --clear --python "$(PEER_PYTHON)" .venv/peers
	$(BIN)/uv pip install --quiet --python .venv/peers/bin/python "fcmaes>=2.1" "pygmo>=2.20" numba
	$(BIN)/python benchmarks/peers.py .venv/peers/bin/python
	$(BIN)/python benchmarks/scaling.py
	$(BIN)/python benchmarks/batches.py

# The official CEC 2013 code is under the GPL, so it gets an environment of its own.
lsgo: $(READY)
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv/lsgo
	$(BIN)/uv pip install --quiet --python .venv/lsgo/bin/python --constraint requirements.lock --editable .
	$(BIN)/uv pip install --quiet --python .venv/lsgo/bin/python cython wheel "setuptools<70"
	$(BIN)/uv pip install --quiet --python .venv/lsgo/bin/python --no-build-isolation cec2013lsgo==2.2
	.venv/lsgo/bin/python benchmarks/lsgo.py qevo-out/lsgo/cec2013.csv

refresh: $(READY)
	$(BIN)/qevo reproduce --refresh
	$(BIN)/python docs/update_lookup_pages.py

seeds: $(READY)
	$(BIN)/qevo seeds

study: $(READY)
	$(BIN)/python benchmarks/study.py qevo-out/study

lock: $(READY)
	$(BIN)/uv pip compile --quiet --universal --upgrade --python-version $(PYTHON_VERSION) --no-header --no-annotate pyproject.toml \
		--extra lab --extra test --extra lint --extra book --output-file requirements.lock

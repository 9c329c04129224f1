PYTHON ?= python3
ENGINE = $(shell find streammetrics -name '*.pxd' | sed 'p; s/pxd$$/py/') setup.py
ENGINE_TESTS = tests/samples tests/states tests/metrics tests/windows tests/monitoring

.PHONY: demo test lint bench build clean

demo: ENV = .venv-demo
demo: .venv-demo/ready build/ready
	@.venv-demo/bin/streammetrics demo $(ARGS)

test: build
	.venv/bin/pytest -n auto $(ARGS)
	.venv/bin/pytest -n auto --uncompiled $(ENGINE_TESTS) $(ARGS)

lint: .venv/ready
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports --no-cache

bench: build
	.venv/bin/python -m benchmarks $(ARGS)

build: .venv/ready build/ready
	@.venv/bin/python -m compileall -q streammetrics adapters

# A compiled module hides its source, so an edit counts only after this.
ENV = .venv
build/ready: $(ENGINE)
	$(ENV)/bin/python setup.py -q build_ext --inplace
	@touch $@

.venv/ready: EXTRA = dev
.venv-demo/ready: EXTRA = demo
%/ready: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("Python 3.11+ is needed: make PYTHON=python3.11")'
	@echo "Setting up $*; the first time takes a few minutes."
	$(PYTHON) -m venv $*
	$*/bin/pip install -q --disable-pip-version-check 'setuptools>=77' -e '.[$(EXTRA)]'
	@mkdir -p build && touch build/ready $@

clean:
	rm -rf .venv .venv-demo build dist *.egg-info
	find streammetrics -name '*.so' -delete

PYTHON ?= python3
ENGINE_TESTS = tests/samples tests/states tests/metrics tests/windows

.PHONY: demo test lint bench build clean

demo: .venv-demo/ready
	@.venv-demo/bin/python setup.py -q build_ext --inplace
	@.venv-demo/bin/streammetrics demo $(ARGS)

test: build
	.venv/bin/pytest -n auto $(ARGS)
	.venv/bin/pytest -n auto --uncompiled $(ENGINE_TESTS) $(ARGS)

lint: .venv/ready
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

bench: build
	.venv/bin/python -m benchmarks $(ARGS)

# A compiled module hides its source, so an edit counts only after this.
build: .venv/ready
	.venv/bin/python setup.py -q build_ext --inplace

.venv/ready: EXTRA = dev
.venv-demo/ready: EXTRA = demo
%/ready: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("Python 3.11+ is needed: make PYTHON=python3.11")'
	@echo "Setting up $*; the first time takes a few minutes."
	$(PYTHON) -m venv $*
	$*/bin/pip install -q --disable-pip-version-check 'setuptools>=77' -e '.[$(EXTRA)]'
	@touch $@

clean:
	rm -rf .venv .venv-demo build dist *.egg-info
	find streammetrics adapters -name '*.so' -delete

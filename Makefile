# Every target sets up what it needs, from Python 3.11-3.13 alone. docs/development.md describes them.

SUITABLE := import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 13))
PYTHON ?= $(shell for name in python3 python3.12 python3.13 python3.11 python; do \
	$$name -c '$(SUITABLE)' 2>/dev/null && echo $$name && break; done)
NEED_PYTHON = $(or $(PYTHON),$(error Python 3.11, 3.12 or 3.13 was not found. Name it: make PYTHON=/path/to/python))
VENV ?= .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

PINS_5.10 := numpy==2.0.2 scipy==1.13.1 pydicom==2.4.4
PINS_5.12 := numpy==2.4.6 scipy==1.17.1 pydicom==3.0.2 SimpleITK==2.5.5

# Nothing is compiled at installation, so without this every command would compile SciPy again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help demo test lint package release test-slicer

help:
	@echo "make demo                    reconstruct a built-in sweep and register a built-in pair"
	@echo "make test                    run the tests; with SLICER=<executable>, those in Slicer too"
	@echo "make lint                    run ruff and mypy"
	@echo "make package                 write the archive for Slicer's Extension Manager to dist/"
	@echo "make release                 write that, the installer, the wheel and its source archive to dist/"
	@echo "make test-slicer SLICER=...  run the tests in Slicer, from the checkout and from the archive"
	@echo "make test-with-5.10          run the tests on the library versions of Slicer 5.10 (or 5.12)"

demo: $(VENV)/has-demo
	$(BIN)/python -m Examples.demo demo-output

# On a busy machine, OpenBLAS's idle threads spin and take the cores from the tests.
test: export OPENBLAS_NUM_THREADS ?= 1
test: $(VENV)/has-test
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

package:
	$(NEED_PYTHON) -m Resources.Packaging.archive $(if $(MACOS_REVISION),--macos-revision $(MACOS_REVISION))

release: package $(VENV)/has-release
	git archive --output dist/ImagePose-installer.zip HEAD -- . ":!Testing" ":!.*"
	$(BIN)/python -m build

test-slicer:
	$(NEED_PYTHON) -m Testing.Application.run $(if $(SLICER),--slicer "$(SLICER)")
	$(NEED_PYTHON) -m Testing.Application.run $(if $(SLICER),--slicer "$(SLICER)") \
		--archive "$$($(PYTHON) -m Resources.Packaging.archive)"

test-with-%:
	$(MAKE) test VENV=.venv-$* PINS="$(or $(PINS_$*),$(error The library versions of Slicer $* are not known))"

$(VENV)/has-demo: PROJECT := .
$(VENV)/has-test: PROJECT := .[test]
$(VENV)/has-lint: PROJECT := .[test,lint]
$(VENV)/has-release: PROJECT := .[release]
$(VENV)/has-%: pyproject.toml | $(VENV)/created
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile --editable "$(PROJECT)" $(PINS)
	@touch $@

$(VENV)/created:
	$(NEED_PYTHON) -m venv $(VENV)
	@touch $@

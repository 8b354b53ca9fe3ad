# `make run` and `make test` set everything up on first use. They need only Python 3.11 or later.

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SAMPLE := resources/samples/chelsea.png
CHECK_DISPLAY := import sys; from gmmstudio.cli.screen_check import obstacle; sys.exit(obstacle())

.PHONY: run test setup setup-test lint types pytest wheel-check bundle

run: setup
	@if QT_QPA_PLATFORM= $(BIN)/python -c '$(CHECK_DISPLAY)'; then \
		$(BIN)/gmmstudio $(SAMPLE); \
	else \
		echo "Segmenting the sample photo on the command line instead."; \
		$(BIN)/gmmstudio segment $(SAMPLE) -o out --export mask,overlay && \
		echo "The result is in out/chelsea.mask.png and out/chelsea.overlay.png."; \
	fi

# mypy and the wheel's check take one core each.
test: lint
	@$(MAKE) --no-print-directory -j2 types wheel-check
	@$(MAKE) --no-print-directory pytest

setup:
	@$(PYTHON) packaging/set_up.py $(VENV)

setup-test:
	@$(PYTHON) packaging/set_up.py $(VENV) test

lint: setup-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

types: setup-test
	$(BIN)/mypy

pytest: setup-test
	QT_QPA_PLATFORM=offscreen $(BIN)/pytest -q -n auto --maxprocesses 4

wheel-check: setup-test
	$(BIN)/python packaging/check_install.py

bundle:
	@$(PYTHON) packaging/set_up.py $(VENV) bundle
	$(BIN)/pyinstaller --noconfirm --log-level WARN packaging/gmmstudio.spec
	$(BIN)/python packaging/check_install.py dist/gmmstudio/gmmstudio

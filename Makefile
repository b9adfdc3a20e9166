PYTHON ?= python3
BIN := .venv/bin

.PHONY: install run test lint messages

install: .venv/installed
	@.ci/need bwrap bubblewrap || true

run: install
	$(BIN)/mathvet serve --demo $(ARGS)

test: install .venv/installed-dev
	@.ci/need "chromium chromium-browser google-chrome" chromium
	$(BIN)/python -m pytest -n auto --dist loadfile $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

messages: .venv/installed
	@.ci/need xgettext gettext
	$(BIN)/mathvet makemessages --locale zh_Hans --no-location --no-obsolete --ignore .venv --ignore tests
	msgfmt --check -o mathvet/locale/zh_Hans/LC_MESSAGES/django.mo mathvet/locale/zh_Hans/LC_MESSAGES/django.po

# An environment that an older Python made is replaced.
.venv/created: .python-version
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "MathVet needs Python 3.15 or newer: make PYTHON=python3.15")'
	$(PYTHON) -m venv --clear .venv || { .ci/need "" python3-venv && $(PYTHON) -m venv --clear .venv; }
	@touch $@

.venv/installed: requirements.txt pyproject.toml .venv/created
	@echo "Installing MathVet into .venv. This takes about a minute."
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/installed-dev: requirements-dev.txt .venv/installed
	$(BIN)/pip install --quiet --requirement requirements-dev.txt
	@touch $@

PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile --constraint constraints.txt

MAKEFLAGS += --jobs=2  # the browser installs beside the packages

# Nothing is compiled on installing, so without this each process of the tests would compile its libraries again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test browser figures

demo: .venv/.installed
	@$(BIN)/secondread demo --out secondread-demo --overwrite

test: .venv/.installed-dev browser
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

# Tests of the pages need Chromium. Where it is absent and cannot be installed like this, they skip.
browser:
	@if ! { command -v chromium || command -v chromium-browser || command -v google-chrome; } >/dev/null && command -v apt-get >/dev/null && [ "$$(id -u)" = 0 ]; \
	then apt-get update -qq && apt-get install -qq --no-install-recommends chromium >/dev/null; fi

figures: .venv/.installed-dev .venv-peers/.installed browser
	$(BIN)/python benchmarks/figures.py $(ONLY)

# The benchmarks' peers live apart from the product: OpenCV's contrib build would replace ours.
.venv-peers/.installed:
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet opencv-contrib-python-headless scikit-image scikit-learn \
		dipy ducc0 lightgbm nibabel optuna pandas xgboost-cpu setuptools versioneer wheel
	.venv-peers/bin/python -m pip install --quiet --no-build-isolation pyradiomics==3.0.1
	python3.12 -m venv .venv-peers/pictologics  # it needs Python 3.12
	.venv-peers/pictologics/bin/python -m pip install --quiet pictologics==0.9.0
	$(PYTHON) -m venv .venv-peers/mafese  # it needs NumPy 1
	.venv-peers/mafese/bin/python -m pip install --quiet mafese==1.0.0 "plotly<6" kaleido==0.2.1
	@touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	@touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[dev]"
	@touch $@ .venv/.installed

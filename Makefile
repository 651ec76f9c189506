PYTHON ?= python3
VENV := .venv
BIN := $(abspath $(VENV))/bin

# HiGHS needs cmake and libclang to build, and the environment has both.
export PATH := $(BIN):$(PATH)
export VIRTUAL_ENV := $(abspath $(VENV))
WITH_CLANG := LIBCLANG_PATH="$$(python tools/build_backend.py)"
# Timings are taken with the kernels that NumPy would choose for this processor.
UNPINNED := env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE

.PHONY: demo test lint docs wheel images-test bench kernel-bench reproduce stress release-check install
.PRECIOUS: $(VENV)/%.group

demo: install
	$(BIN)/python examples/digits.py

test: install $(VENV)/test.group
	$(WITH_CLANG) cargo test --release --locked
	$(BIN)/pytest

lint: install $(VENV)/test.group $(VENV)/lint.group
	cargo fmt --all --check
	$(WITH_CLANG) cargo clippy --release --locked --workspace --all-targets -- -D warnings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest nearhull._core

docs: install $(VENV)/docs.group
	$(BIN)/mkdocs build --strict

wheel: $(VENV)/build.group
	rm -rf dist
	$(WITH_CLANG) maturin build --release --out dist

bench: install $(VENV)/bench.group
	$(UNPINNED) OMP_NUM_THREADS=1 python benches/neighbours.py
	$(UNPINNED) OMP_NUM_THREADS=1 python benches/speed.py
	$(UNPINNED) OMP_NUM_THREADS=1 python benches/scale.py
	$(UNPINNED) OMP_NUM_THREADS=1 python benches/everything.py

kernel-bench: $(VENV)/build.group
	$(WITH_CLANG) cargo bench --locked $(ARGS)

stress: install
	OMP_NUM_THREADS=1 python tests/stress.py

# conda-forge's torch for CPUs is a tenth of the size of the default one.
IMAGES := .venv-images
images-test: $(IMAGES)/ready wheel
	$(IMAGES)/bin/python -m pip install --quiet --no-deps --force-reinstall dist/*.whl
	$(IMAGES)/bin/python -m pytest tests/images tests/test_docs.py tests/test_package.py

reproduce: $(IMAGES)/ready wheel
	$(IMAGES)/bin/python -m pip install --quiet --no-deps --force-reinstall dist/*.whl
	$(UNPINNED) OMP_NUM_THREADS=1 $(IMAGES)/bin/python benches/reproduce.py $(ARGS)

release-check: wheel
	tools/check-install.sh wheel sdist git oldest processors

install: $(VENV)/build.group
	$(WITH_CLANG) maturin develop --release

$(VENV)/%.group: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --group $*
	touch $@

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --upgrade "pip>=25.1"

$(IMAGES)/ready:
	micromamba create --yes --quiet --prefix ./$(IMAGES) --channel conda-forge python=3.11 pip \
		pytorch-cpu torchvision timm pillow scikit-learn tqdm matplotlib-base pandas polars pytest actionlint
	touch $@

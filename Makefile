# Each target installs what it lacks. PYTHON=... names a Python that has torch already; otherwise
# torch is installed into .venv. JOBS=... limits the parallel build.

# Handed over through the environment and unexpanded, so that any folder name is safe.
override DATA := $(value DATA)
override PYTHON := $(value PYTHON)
export DATA PYTHON EPOCHS JOBS

.PHONY: build demo test lint format bench clean
.NOTPARALLEL:

build: ## the stoker and stoker-classify programs, in build/bin
	@scripts/setup.sh core torch
	@scripts/build.sh release

demo: ## train on Fashion-MNIST, or on DATA=folder
	@scripts/setup.sh core torch $$([ -n "$$DATA" ] || echo fashion-mnist)
	@scripts/demo.sh

test:
	@scripts/setup.sh core torch test
	@scripts/build.sh test
	ctest --preset test --parallel 2 --progress
	.venv/bin/python -m pytest

lint:
	@scripts/setup.sh core torch test lint
	@scripts/build.sh test --configure-only
	@scripts/lint.sh

format:
	@scripts/setup.sh lint
	@scripts/lint.sh --fix-format

bench: ## loading speed against PyTorch's DataLoader, on DATA=folder
	@scripts/setup.sh core torch bench
	@scripts/build.sh release stoker
	@.venv/bin/python benchmarks/loading.py "$${DATA:-../shared/data/imagenet-sample}"

clean:
	rm -rf build

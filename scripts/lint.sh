#!/usr/bin/env bash
# Runs every linter. --quick leaves out clang-tidy, and the types outside the Python package.
# --fix-format only rewrites the files' formatting.
set -euo pipefail
cd "$(dirname "$0")/.."
mapfile -t sources < <(find include src apps python tests benchmarks examples -name '*.cpp' -o -name '*.h')

if [[ ${1:-} == --fix-format ]]; then
  clang-format -i "${sources[@]}"
  exec .venv/bin/ruff format
fi

clang-format --dry-run --Werror "${sources[@]}"
.venv/bin/ruff format --check
.venv/bin/ruff check
.venv/bin/lint-imports --no-cache
[[ ${1:-} != --quick ]] || exec .venv/bin/mypy python/stoker
.venv/bin/mypy
.venv/bin/python scripts/tidy.py "${sources[@]}"

#!/usr/bin/env bash
# Usage: sanitize.sh address | thread | executor | fuzz
# Builds the core with a sanitizer, and runs its tests, the executor's alone, or the fuzz targets.
set -euo pipefail
cd "$(dirname "$0")/.."

# Before Clang 18, a sanitizer may fail to start where addresses are made very random. A container
# may forbid turning that off.
fixed_addresses=(setarch -R)
setarch -R true 2>/dev/null || fixed_addresses=()

export UBSAN_OPTIONS=print_stacktrace=1:${UBSAN_OPTIONS:-}
if [[ $1 == fuzz ]]; then
  scripts/build.sh address-sanitizer fuzz
  cd build/address-sanitizer
  CORPUS=corpus "${fixed_addresses[@]}" ../../tests/fuzz/run.sh bin/fuzz \
    -max_total_time="${DURATION:-60}"
elif [[ $1 == executor ]]; then
  scripts/build.sh thread-sanitizer executor_tests
  timeout 900 "${fixed_addresses[@]}" build/thread-sanitizer/tests/executor_tests --gtest_brief=1
else
  scripts/build.sh "$1-sanitizer"
  "${fixed_addresses[@]}" ctest --preset "$1-sanitizer" --parallel "${JOBS:-$(nproc)}" --progress
fi

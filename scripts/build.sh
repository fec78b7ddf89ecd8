#!/usr/bin/env bash
# Usage: build.sh PRESET [TARGET... | --configure-only]
# Builds against the torch that setup.sh found.
set -euo pipefail
cd "$(dirname "$0")/.."
preset=$1
shift

# Paths relative to the checkout let ccache serve every clone of it.
export CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1

strict=OFF
[[ -z ${CI:-} ]] || strict=ON
# The Python package is built once setup.sh has prepared for it.
python=OFF
[[ ! -x .venv/bin/stoker ]] || python=ON
options=(-DSTOKER_WARNINGS_AS_ERRORS=$strict)
[[ $preset == *-sanitizer || $preset == before-torch ]] ||
  options+=(-DSTOKER_BUILD_PYTHON=$python -DPython_EXECUTABLE="$PWD/.venv/bin/python"
    -DSTOKER_TORCH_DIR="$(cat build/torch-folder.txt)")
cmake --preset "$preset" --log-level=WARNING "${options[@]}" >/dev/null
[[ ${1:-} != --configure-only ]] || exit 0

# A file that includes LibTorch needs about 2 GB to compile.
by_memory=$(awk '/MemAvailable/ { print int($2 / 2000000) + 1 }' /proc/meminfo)
cores=$(nproc)
cmake --build --preset "$preset" --parallel "${JOBS:-$((cores < by_memory ? cores : by_memory))}" \
  ${1:+--target "$@"}

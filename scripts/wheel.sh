#!/usr/bin/env bash
# Usage: wheel.sh FOLDER [PYTHON]
# Builds a wheel, and repairs it so that it carries its native libraries and their licences.
set -euo pipefail
destination=$(realpath -m "$1")
cd "$(dirname "$0")/.."
python=${2:-.venv/bin/python}
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

export CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1
"$python" -m pip wheel --quiet --no-deps --wheel-dir "$scratch" --config-settings \
  cmake.define.STOKER_INSTALL_NOTICES=ON .
PATH=$PWD/.venv/bin:$PATH auditwheel repair --wheel-dir "$destination" "$scratch"/*.whl

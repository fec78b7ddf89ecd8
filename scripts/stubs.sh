#!/usr/bin/env bash
# Usage: stubs.sh OUT.pyi
# Writes the type stubs of the extension module as it is built now.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
.venv/bin/python -m nanobind.stubgen --quiet -m stoker._core -o "$scratch/_core.pyi"
# nanobind leaves these generic types bare.
sed -i -E 's/os\.PathLike\b/&[str]/g; s/: Callable,/: Callable[..., Any],/; s/: tuple =/: tuple[float, ...] =/' \
  "$scratch/_core.pyi"
# No caller needs these.
sed -i -E '/def __(getstate|setstate|repr)__\(.*\.\.\.$/d' "$scratch/_core.pyi"
as_stub=(--quiet --stdin-filename python/stoker/_core.pyi)
.venv/bin/ruff check --fix-only "${as_stub[@]}" <"$scratch/_core.pyi" |
  .venv/bin/ruff format "${as_stub[@]}" >"$1"

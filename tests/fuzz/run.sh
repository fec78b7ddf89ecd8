#!/usr/bin/env bash
# Usage: run.sh PROGRAM [LIBFUZZER_FLAG...]
# Runs each of the fuzz targets in TARGETS, or else all. The inputs that they learn from are kept
# for later runs if CORPUS names a folder. Logs and failing inputs go to "findings" in the current
# folder.
set -euo pipefail
program=$1
shift

# Targets write their input to a file, thousands of times a second.
[[ -n ${TMPDIR:-} || ! -w /dev/shm ]] || export TMPDIR=/dev/shm
TMPDIR=$(mktemp -d)
export TMPDIR
trap 'rm -rf "$TMPDIR"' EXIT

mkdir -p findings
status=0
targets=${TARGETS:-$("$program")}
for target in ${targets:?expected the program to list its targets, got none}; do
  corpus=${CORPUS:-$TMPDIR}/$target
  log=findings/$target.log
  if "$program" --target="$target" --seeds="$corpus" -artifact_prefix="findings/$target-" \
    -print_funcs=0 -timeout=30 -malloc_limit_mb=512 "$@" "$corpus" >"$log" 2>&1; then
    echo "$target: $(tail -n 1 "$log")"
  else
    echo "$target: FAILED, as $PWD/$log tells"
    grep -v '^#[0-9]' "$log" | tail -n 100
    status=1
  fi
done
exit $status

#!/usr/bin/env bash
# Packs Fashion-MNIST, or the class folders in $DATA, and trains the small network on it.
set -euo pipefail
cd "$(dirname "$0")/.."
work=build/demo

show_and_run() {
  printf '\n$'
  printf ' %q' "$@"
  printf '\n'
  "$@"
}

fashion_mnist() {
  local files=/usr/share/datasets/fashion-mnist epochs=${EPOCHS:-3}
  printf '%s\n' T-shirt Trouser Pullover Dress Coat Sandal Shirt Sneaker Bag 'Ankle boot' \
    >$work/fashion-classes.txt
  show_and_run build/bin/stoker pack $files/train-images-idx3-ubyte.gz $work/fashion-train.stk \
    --classes $work/fashion-classes.txt
  show_and_run build/bin/stoker pack $files/t10k-images-idx3-ubyte.gz $work/fashion-test.stk \
    --classes $work/fashion-classes.txt
  run=$work/fashion-run
  show_and_run build/bin/stoker-classify train $work/fashion-train.stk --val-share 0.05 \
    --test $work/fashion-test.stk --epochs "$epochs" --run-dir $run
}

own_folders() {
  local data=$DATA splits=() name pack checksum
  if [[ -d $DATA/train ]]; then
    for name in val valid validation; do
      [[ ! -d $DATA/$name ]] || splits=(--val "$DATA/$name")
    done
    [[ ! -d $DATA/test ]] || splits+=(--test "$DATA/test")
    # Alone among other folders, "train" is a class like the rest.
    ((${#splits[@]} == 0)) || data=$DATA/train
  fi
  pack=$work/data-$(realpath -- "$data" | cksum | cut -d' ' -f1).stk
  show_and_run build/bin/stoker pack --replace --skip-bad -- "$data" "$pack"
  # Changed data gets a new run, and unchanged data continues its own.
  checksum=$(build/bin/stoker info "$pack" | awk '$1 == "checksum" { print $2 }')
  run=$work/run-${checksum:0:8}
  show_and_run build/bin/stoker-classify train "$pack" "${splits[@]}" --epochs "${EPOCHS:-10}" \
    --run-dir "$run"
}

DATA=${DATA:-}
DATA=${DATA/#\~\//$HOME/}
if [[ -n $DATA && ! -e $DATA ]]; then
  echo "error: $DATA: no such file or folder" >&2
  exit 1
fi
scripts/build.sh release stoker stoker-classify
mkdir -p $work
if [[ -z $DATA ]]; then
  fashion_mnist
else
  own_folders
fi
printf '\nTo classify images: build/bin/stoker-classify predict %s IMAGES...\n' "$run"

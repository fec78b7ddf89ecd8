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

# Packs a folder, and sets `pack` to the result.
pack_folder() {
  pack=$work/data-$(realpath -- "$1" | cksum | cut -d' ' -f1).stk
  show_and_run build/bin/stoker pack --replace --skip-bad -- "$1" "$pack"
  checksums+=$(build/bin/stoker info "$pack" | grep '^checksum')
}

# Packs the first of the named folders that has class folders, to be passed with `option`.
add_split() {
  local option=$1 name
  for name in "${@:2}"; do
    if [[ -d $DATA/$name && -n $(find -L "$DATA/$name" -mindepth 1 -type d -print -quit) ]]; then
      pack_folder "$DATA/$name"
      splits+=("$option" "$pack")
      return
    fi
  done
}

own_folders() {
  local data=$DATA splits=() checksums='' pack
  # Without class folders of its own, "train" is a class like the rest.
  if [[ -d $DATA/train && -n $(find -L "$DATA/train" -mindepth 1 -type d -print -quit) ]]; then
    data=$DATA/train
    add_split --val val valid validation
    add_split --test test
  fi
  pack_folder "$data"
  # Changed data gets a new run, and unchanged data continues its own.
  run=$work/run-$(cksum <<<"$checksums" | cut -d' ' -f1)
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

#!/usr/bin/env bash
# Builds the image kernels for this CPU and for Arm's NEON and SVE, runs all on the same inputs,
# Arm's under qemu, and compares what they give. `make test` holds this CPU's to libjpeg and Pillow.
set -euo pipefail
cd "$(dirname "$0")/.."
out=build/neon
mkdir -p $out/headers

# Only these headers are borrowed from this machine, and they are the same on every CPU.
for header in hwy fp16 fp16.h; do
  ln -sfn "/usr/include/$header" $out/headers/$header
done
sources=(tests/image/kernels/digests.cpp src/image/codecs/coefficients/{group,kernels}.cpp
  src/image/kernels/{render,taps,color_kernels,spatial_kernels,bicubic_warp,borders}.cpp
  src/image/pixels.cpp src/base/values/array.cpp src/base/memory/{buffer_pool,recycling}.cpp)
options=(-std=c++20 -O2 -ffp-contract=off -ffunction-sections -Wl,--gc-sections -Iinclude -Isrc)

# With one instruction set, Highway needs no library.
build_for_arm() {
  aarch64-linux-gnu-g++ "${options[@]}" -march="$1" -isystem $out/headers \
    -DHWY_COMPILE_ONLY_STATIC -static "${sources[@]}" -o "$out/$2"
}
g++ "${options[@]}" "${sources[@]}" -lhwy -o $out/native &
native=$!
build_for_arm armv8-a neon
build_for_arm armv8.2-a+sve sve
wait $native

{
  $out/native
  qemu-aarch64 $out/neon
  for bytes in 16 32 64; do
    qemu-aarch64 -cpu max,sve-default-vector-length=$bytes $out/sve
  done
} | tee $out/digests.txt
grep -q '^NEON' $out/digests.txt
if [[ $(cut -s -d: -f2 $out/digests.txt | sort -u | wc -l) != 1 ]]; then
  echo "The instruction sets do not all give the same bytes." >&2
  exit 1
fi
echo "All give the same bytes."

#!/usr/bin/env bash
# Builds the image kernels for this CPU and for 64-bit Arm, runs both on the same inputs, the latter
# under qemu, and compares what they give. `make test` holds this CPU's to libjpeg and Pillow.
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

g++ "${options[@]}" "${sources[@]}" -lhwy -o $out/native &
native=$!
# With one instruction set, Highway needs no library.
aarch64-linux-gnu-g++ "${options[@]}" -isystem $out/headers -DHWY_COMPILE_ONLY_STATIC -static \
  "${sources[@]}" -o $out/arm
wait $native

$out/native | tee $out/native.txt
qemu-aarch64 $out/arm | tee $out/arm.txt
grep -q '^NEON' $out/arm.txt
if [[ $(cut -s -d: -f2 $out/native.txt $out/arm.txt | sort -u | wc -l) != 1 ]]; then
  echo "The instruction sets do not all give the same bytes." >&2
  exit 1
fi
echo "All give the same bytes."

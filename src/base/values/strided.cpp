#include "base/values/strided.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace stoker {
namespace {

struct Axis {
  std::int64_t extent;
  std::int64_t stride;
};

/// With the size known, the compiler makes each copy a move or two and not a call.
template <std::size_t size>
void gather(const std::uint8_t* source, const Axis& axis, std::uint8_t* destination) {
  for (std::int64_t index = 0; index < axis.extent; ++index) {
    std::memcpy(destination + index * size, source + index * axis.stride, size);
  }
}

/// Copies runs of `size` bytes, and returns the end of what it wrote.
std::uint8_t* copy_runs(const std::uint8_t* source,  // NOLINT(misc-no-recursion)
                        std::span<const Axis> axes, std::size_t size, std::uint8_t* destination) {
  if (axes.empty()) {
    return std::copy_n(source, size, destination);
  }
  const Axis& axis = axes.front();
  if (axes.size() == 1 && (size == 1 || size == 3 || size == 4)) {
    (size == 1 ? gather<1> : size == 3 ? gather<3> : gather<4>)(source, axis, destination);
    return destination + axis.extent * size;
  }
  for (std::int64_t index = 0; index < axis.extent; ++index) {
    destination = copy_runs(source + index * axis.stride, axes.subspan(1), size, destination);
  }
  return destination;
}

}  // namespace

void copy_strided(const void* source, std::span<const std::int64_t> byte_strides,
                  const Array& destination) {
  if (destination.shape().element_count() == 0) {
    return;
  }
  std::array<Axis, Shape::max_rank> all_axes{};
  std::span<Axis> axes = std::span(all_axes).first(byte_strides.size());
  for (std::size_t axis = 0; axis < byte_strides.size(); ++axis) {
    axes[axis] = {destination.shape()[axis], byte_strides[axis]};
  }
  if (destination.type().layout == Layout::channels_last) {
    std::rotate(axes.end() - 3, axes.end() - 2, axes.end());
  }
  auto run = static_cast<std::int64_t>(size_of(destination.dtype()));
  while (!axes.empty() && (axes.back().stride == run || axes.back().extent == 1)) {
    run *= axes.back().extent;
    axes = axes.first(axes.size() - 1);
  }
  copy_runs(static_cast<const std::uint8_t*>(source), axes, run, destination.data());
}

Array gathered(const Array& array, std::vector<std::int64_t> strides) {
  for (std::int64_t& stride : strides) {
    stride *= static_cast<std::int64_t>(size_of(array.dtype()));
  }
  Array result({array.dtype(), array.shape()});
  copy_strided(array.data(), strides, result);
  return result;
}

}  // namespace stoker

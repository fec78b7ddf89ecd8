#pragma once

#include <algorithm>
#include <bit>

#include "image/kernels/render.h"

namespace stoker::image {

/// The input of a resize, by row. Of a RowSource it keeps the few rows that one output row blends.
class InputRows {
 public:
  explicit InputRows(const RenderJob& job) : input_(job.input), source_(job.source) {
    if (source_ != nullptr) {
      constexpr std::ptrdiff_t line = 64;
      thread_local Scratch<std::uint8_t> levels;
      thread_local Scratch<int> numbers;
      const int count = static_cast<int>(std::bit_ceil(2U * job.vertical->pairs));
      const std::ptrdiff_t length = std::ptrdiff_t{input_.size.width} * input_.channels;
      input_.stride = divide_up(length + RowSource::slack, line) * line;
      kept_ = levels.get(count * input_.stride + line);
      kept_ += -reinterpret_cast<std::uintptr_t>(kept_) % line;
      numbers_ = numbers.get(count);
      std::fill_n(numbers_, count, -1);
      slot_mask_ = count - 1;
    }
  }

  /// It lasts while no row is asked for that is as far from it as the vertical taps are many.
  const std::uint8_t* at(int y) const {
    if (source_ == nullptr) {
      return input_.at(0, y);
    }
    const int slot = y & slot_mask_;
    std::uint8_t* row = kept_ + slot * input_.stride;
    if (numbers_[slot] != y) {
      source_->read(y, row);
      numbers_[slot] = y;
    }
    return row;
  }

 private:
  Pixels input_;
  RowSource* source_;
  std::uint8_t* kept_ = nullptr;
  int* numbers_ = nullptr;
  int slot_mask_ = 0;
};

}  // namespace stoker::image

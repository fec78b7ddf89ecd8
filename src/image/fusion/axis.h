#pragma once

#include <algorithm>

namespace stoker::image {

/// What crops, a resize and flips add up to along one axis: take a part of the source, scale it,
/// look at it through a window that may stick out into padding, and perhaps reverse the result.
struct Axis {
  explicit Axis(int source_size = 0)
      : source_length(source_size),
        scaled_length(source_size),
        length(source_size),
        visible_end(source_size) {}

  bool is_scaled() const { return scaled_length != source_length; }
  bool is_padded() const { return visible_length() != length; }
  int visible_length() const { return std::max(visible_end - visible_begin, 0); }

  /// The padding before the first visible pixel of the output.
  int padding_before() const {
    return flipped ? window_begin + length - visible_end : visible_begin - window_begin;
  }

  /// Keeps `count` output pixels from `begin`, which may lie outside.
  void crop(int begin, int count) {
    window_begin += flipped ? length - begin - count : begin;
    length = count;
    visible_begin = std::max(visible_begin, window_begin);
    visible_end = std::min(visible_end, window_begin + length);
  }

  /// Only for an axis that is neither scaled nor padded.
  void resize(int new_length) {
    source_begin += window_begin;
    source_length = length;
    scaled_length = length = visible_end = new_length;
    window_begin = visible_begin = 0;
  }

  int source_begin = 0;
  int source_length;
  int scaled_length;
  // These count pixels of the scaled part, before any flip.
  int window_begin = 0;
  int length;
  int visible_begin = 0;
  int visible_end;
  bool flipped = false;
};

}  // namespace stoker::image

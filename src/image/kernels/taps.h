#pragma once

#include <cstdint>
#include <vector>

#include "stoker/image/operation.h"

namespace stoker::image {

/// Weights are fixed-point numbers with this many fraction bits.
inline constexpr int weight_bits = 14;

/// Whether a pixel centre that falls on an edge goes to one side, so that flipping first differs.
inline bool breaks_ties(Interpolation interpolation) {
  return interpolation == Interpolation::nearest || interpolation == Interpolation::box;
}

/// Whether shrinking averages all of the input.
inline bool is_antialiased(Interpolation interpolation) {
  return interpolation != Interpolation::nearest && interpolation < Interpolation::bilinear_aliased;
}

/// An input that has been reduced already: each of its pixels stands for `factor` of the
/// original's, and the first starts `lead` of those before the part that is resized.
struct Reduction {
  int factor = 1;
  int lead = 0;
};

/// A resizing filter along one axis: for each output pixel, the run of input pixels
/// that it averages, and their weights.
///
/// The weights of a pixel add up to exactly one, and mirrored pixels get mirrored weights. So flat
/// areas stay flat, and flipping before a resize gives the same bytes as flipping after it. The
/// latter does not hold for the filters that break ties.
struct Taps {
  /// Computes output pixels `begin` to `end` of a resize from `input_length` to `output_length`,
  /// in falling order if `reversed`. Reuses this object's memory. A `reduction` must not leave
  /// the input shorter than the output.
  void compute(int input_length, int output_length, int begin, int end, bool reversed,
               Interpolation interpolation = Interpolation::bilinear, Reduction reduction = {});

  /// The input pixels that are needed at all.
  int input_begin = 0;
  int input_end = 0;
  /// Each output pixel's first input pixel, counted from `input_begin`.
  std::vector<int> first;
  /// Weights are signed, and held two to a word, the earlier in the low half, with `pairs` words
  /// for each output pixel. Unused ones are zero, and may lie beyond `input_end`.
  int pairs = 0;
  std::vector<std::int32_t> weights;
};

}  // namespace stoker::image

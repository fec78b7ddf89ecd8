#pragma once

#include <string>
#include <vector>

#include "stoker/data/data_flow.h"

namespace stoker {

struct PreviewOptions {
  /// How many samples.
  int count = 32;
  /// The side of a cell in pixels.
  int size = 160;
  std::int64_t epoch = 0;
};

struct Preview {
  /// RGB, for `image::encode_png`.
  Array pixels;
  /// The text under each cell, in full, and how many cells make a row.
  std::vector<std::string> captions;
  int columns = 0;
};

/// Draws a flow's first samples as it gives them, with their labels, masks, boxes and points. The
/// flow may be batched and normalized. Each image of a sample gets a cell. It changes nothing.
Preview preview(const DataFlow& flow, const PreviewOptions& options = {});

}  // namespace stoker

#include "report/summaries/confusion.h"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <numeric>
#include <tuple>

#include "image/preview/overlay.h"
#include "stoker/base/error.h"

namespace stoker::reporting {
namespace {

constexpr std::int64_t least_side = 320;
constexpr std::uint64_t scatter = 0x9E3779B97F4A7C15;
constexpr std::size_t errors_in_text = 20;
constexpr std::array<double, 3> full_color = {20, 70, 160};

}  // namespace

std::vector<ConfusionCell> commonest_errors(const Confusion& confusion, std::size_t limit) {
  const std::int64_t classes = confusion.counts.shape()[0];
  const std::span<std::int64_t> counts = confusion.counts.values<std::int64_t>();
  std::vector<ConfusionCell> cells;
  for (std::int64_t at = 0; at < std::ssize(counts); ++at) {
    if (counts[at] != 0 && at % (classes + 1) != 0) {
      cells.push_back({at / classes, at % classes, counts[at]});
    }
  }
  if (cells.size() > limit) {
    // Ties are scattered, or the first classes would seem to make all the rare errors.
    std::ranges::nth_element(
        cells, cells.begin() + limit, std::greater(), [&](const ConfusionCell& cell) {
          return std::pair(cell.count, (cell.actual * classes + cell.predicted) * scatter);
        });
    cells.resize(limit);
  }
  std::ranges::sort(cells, {}, [](const ConfusionCell& cell) {
    return std::tuple(-cell.count, cell.actual, cell.predicted);
  });
  return cells;
}

Array confusion_picture(const Confusion& confusion) {
  const std::int64_t classes = confusion.counts.shape()[0];
  const std::int64_t cell = std::max<std::int64_t>(least_side / classes, 1);
  Array pixels({DType::uint8, {classes * cell, classes * cell, 3}});
  std::uint8_t* output = pixels.data();
  for (std::int64_t y = 0; y < classes * cell; ++y) {
    const std::span<std::int64_t> row = confusion.counts.row(y / cell).values<std::int64_t>();
    const double total = std::max(std::accumulate(row.begin(), row.end(), 0.0), 1.0);
    for (std::int64_t x = 0; x < classes * cell; ++x) {
      // The root keeps rare errors in sight.
      const double depth = std::sqrt(static_cast<double>(row[x / cell]) / total);
      for (const double level : full_color) {
        *output++ = static_cast<std::uint8_t>(255 + (level - 255) * depth);
      }
    }
  }
  return pixels;
}

std::string confusion_text(const Confusion& confusion) {
  std::string text = "   count  true class -> predicted class\n";
  for (const ConfusionCell& cell : commonest_errors(confusion, errors_in_text)) {
    text +=
        concat(std::setw(8), cell.count, "  ", image::class_name(cell.actual, confusion.classes),
               " -> ", image::class_name(cell.predicted, confusion.classes), "\n");
  }
  return text;
}

}  // namespace stoker::reporting

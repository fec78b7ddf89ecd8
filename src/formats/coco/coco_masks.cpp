#include "formats/coco/coco_masks.h"

#include <algorithm>
#include <cmath>

#include "formats/coco/coco_json.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

/// COCO defines a polygon's outline on a grid this many times finer than the pixels.
constexpr std::int64_t fineness = 5;

struct GridPoint {
  std::int64_t x;
  std::int64_t y;
};

/// Rounds as COCO does, which for negative numbers is not to the nearest.
std::int64_t rounded(double value) {
  return static_cast<std::int64_t>(value + 0.5);  // NOLINT(bugprone-incorrect-roundings)
}

/// Sets the pixels from `begin` up to `end`, which count down the columns.
void fill_run(std::int64_t begin, std::int64_t end, const Array& plane) {
  const std::int64_t height = plane.shape()[0];
  const std::int64_t width = plane.shape()[1];
  std::uint8_t* pixels = plane.data();
  while (begin < end) {
    const std::int64_t column = begin / height;
    for (const std::int64_t stop = std::min(end, (column + 1) * height); begin < stop; ++begin) {
      pixels[(begin - column * height) * width + column] = 1;
    }
  }
}

/// Adds the places, counted down the columns, where an edge crosses the middle of a column. The
/// edge is walked in steps along its longer axis, from its lower end on that axis.
void add_crossings(GridPoint from, GridPoint to, const Shape& size,
                   std::vector<std::int64_t>& crossings) {
  const bool is_flat = std::abs(to.x - from.x) >= std::abs(to.y - from.y);
  if (is_flat ? from.x > to.x : from.y > to.y) {
    std::swap(from, to);
  }
  const std::int64_t steps = is_flat ? to.x - from.x : to.y - from.y;
  if (steps == 0) {
    return;
  }
  const double slope =
      static_cast<double>(is_flat ? to.y - from.y : to.x - from.x) / static_cast<double>(steps);
  const auto point_at = [&](std::int64_t step) {
    const std::int64_t across =
        rounded(static_cast<double>(is_flat ? from.y : from.x) + slope * static_cast<double>(step));
    return is_flat ? GridPoint{from.x + step, across} : GridPoint{across, from.y + step};
  };
  GridPoint last = point_at(0);
  for (std::int64_t step = 1; step <= steps; ++step) {
    const GridPoint next = point_at(step);
    const std::int64_t left = std::min(last.x, next.x);
    if (next.x != last.x && left % fineness == fineness / 2 && left / fineness < size[1]) {
      const std::int64_t first_row = (std::min(last.y, next.y) + fineness / 2) / fineness;
      crossings.push_back(left / fineness * size[0] +
                          std::clamp<std::int64_t>(first_row, 0, size[0]));
    }
    last = next;
  }
}

/// `corners` is x, y, x, y and so on.
void draw_polygon(std::span<const double> corners, const Array& plane) {
  if (corners.size() % 2 != 0) {
    throw DataError("expected pairs of x and y in a polygon, got ", corners.size(), " numbers");
  }
  // An edge takes time in proportion to its length.
  const auto reach = static_cast<double>(4 * std::max(plane.shape()[0], plane.shape()[1]) + 1000);
  for (const double value : corners) {
    if (!(std::abs(value) <= reach)) {
      throw DataError("a polygon has a corner at ", value, ", far outside the image");
    }
  }
  const auto corner = [&](std::size_t at) {
    return GridPoint{rounded(fineness * corners[at]), rounded(fineness * corners[at + 1])};
  };
  std::vector<std::int64_t> crossings;
  for (std::size_t at = 0; at < corners.size(); at += 2) {
    add_crossings(corner(at), corner((at + 2) % corners.size()), plane.shape(), crossings);
  }
  std::ranges::sort(crossings);
  for (std::size_t at = 0; at + 1 < crossings.size(); at += 2) {
    fill_run(crossings[at], crossings[at + 1], plane);
  }
}

/// Lengths of runs of 0 and 1 in turn, down one column after the other.
void draw_runs(std::span<const std::int64_t> runs, const Array& plane) {
  const std::int64_t area = plane.shape().element_count();
  std::int64_t at = 0;
  for (std::size_t run = 0; run < runs.size(); at += runs[run++]) {
    if (runs[run] < 0 || runs[run] > area - at) {
      throw DataError("the runs of a mask do not fit its ", area, " pixels");
    }
    if (run % 2 == 1) {
      fill_run(at, at + runs[run], plane);
    }
  }
  if (at != area) {
    throw DataError("the runs of a mask cover ", at, " of its ", area, " pixels");
  }
}

// Each letter, counted from '0', has five bits of a signed number, the lowest first, and a sixth
// that says that more follow. From the fourth on, a number is the change from two runs before.
std::vector<std::int64_t> parse_runs(std::string_view text) {
  constexpr int max_bits = 35;
  std::vector<std::int64_t> runs;
  std::int64_t number = 0;
  int bits = 0;
  for (const char letter : text) {
    const int code = letter - '0';
    if (code < 0 || code >= 64 || bits >= max_bits) {
      throw DataError("the compressed runs of a mask are damaged");
    }
    number += static_cast<std::int64_t>(code % 32) << bits;
    bits += 5;
    if (code < 32) {
      number -= code >= 16 ? std::int64_t{1} << bits : 0;
      runs.push_back(number + (runs.size() >= 3 ? runs[runs.size() - 2] : 0));
      number = 0;
      bits = 0;
    }
  }
  return runs;
}

}  // namespace

void draw_segmentation(const Json& segmentation, const Array& plane) {
  if (segmentation.empty()) {
    return;
  }
  if (!segmentation.is_object()) {
    for (const Json& polygon : segmentation) {
      draw_polygon(coco_numbers<double>(polygon), plane);
    }
    return;
  }
  const Shape size(coco_numbers<std::int64_t>(segmentation.at("size")));
  if (size != plane.shape()) {
    throw DataError("expected a mask of the image's size ", plane.shape(), ", got ", size);
  }
  const Json& counts = segmentation.at("counts");
  draw_runs(counts.is_string() ? parse_runs(counts.get<std::string>())
                               : coco_numbers<std::int64_t>(counts),
            plane);
}

}  // namespace stoker

#include "image/codecs/coefficients/block_reader.h"

#include "image/codecs/coefficients/kernels.h"
#include "stoker/base/error.h"

namespace stoker::image::coefficients {

BlockReader::BlockReader(const Container& container, const Scan& scan, const Rect& region)
    : container_(container),
      covered_(scan.from_unit_edge(region)),
      units_(scan.units_of(region)),
      components_(scan.components) {
  thread_local std::array<Scratch<GroupValues>, max_components> scratch;
  for (int index = 0; index < scan.components; ++index) {
    Component& component = components_[index];
    component.grid = Grid(scan, index);
    const int across = component.grid.unit.width;
    component.first_group = units_.x * across / group_side;
    const std::size_t count =
        divide_up((units_.x + units_.width) * across, group_side) - component.first_group;
    const int down = component.grid.unit.height;
    container.fetch_bands(
        index, component.grid.first_band + units_.y * down / group_side,
        component.grid.first_band + ((units_.y + units_.height) * down - 1) / group_side);
    GroupValues* values = scratch[index].get(component.bands.size() * count);
    for (Band& band : component.bands) {
      band.groups.resize(count);
      band.values = std::exchange(values, values + count);
    }
  }
}

void BlockReader::unpack(const Component& component, int number, Band& band) const {
  container_.find_groups(component.grid.first_band + number, component.first_group, band.groups);
  for (std::size_t index = 0; index < band.groups.size(); ++index) {
    if (!unpack_group(band.groups[index], band.values[index])) {
      throw_damaged(concat("a group of band ", component.grid.first_band + number, " is invalid"));
    }
  }
  band.number = number;
}

void BlockReader::read(int component, int column, int row, JCOEF* block) {
  Component& source = components_[component];
  const int number = row / group_side;
  Band& band = source.bands[number % source.bands.size()];
  if (band.number != number) {
    unpack(source, number, band);
  }
  const int group = column / group_side - source.first_group;
  const int lane = lane_of(column % group_side, row % group_side);
  const auto& slices = band.values[group].slices;
  block[0] = slices[0][lane];
  for (int index = 1, count = band.groups[group].slice_count; index < count; ++index) {
    block[zigzag[index]] = slices[zigzag[index]][lane];
  }
}

void BlockReader::next_unit(JBLOCKROW* blocks) noexcept {
  const int column = units_.x + units_done_ % units_.width;
  const int row = units_.y + units_done_ / units_.width;
  ++units_done_;
  try {
    for (int index = 0; !error_ && index < std::ssize(components_); ++index) {
      const auto [down, across] = components_[index].grid.unit;
      for (int y = 0; y < down; ++y) {
        for (int x = 0; x < across; ++x) {
          read(index, column * across + x, row * down + y, **blocks++);
        }
      }
    }
  } catch (...) {
    error_ = std::current_exception();
  }
}

void BlockReader::check() const {
  if (error_) {
    std::rethrow_exception(error_);
  }
}

}  // namespace stoker::image::coefficients

#pragma once

#include <exception>
#include <vector>

#include "image/codecs/coefficients/container.h"

namespace stoker::image::coefficients {

/// Gives the stored coefficients block by block, as libjpeg takes them: to write the file again, or
/// to decode it at a smaller scale. It is quick if they are asked for from the top down. One a
/// thread may exist at a time.
class BlockReader final : public BlockSource {
 public:
  /// Covers `region` of the pixels, and starts on the edge of a unit. Borrows the container.
  BlockReader(const Container& container, const Scan& scan, const Rect& region);

  const Rect& covered() const { return covered_; }

  /// Fills a block that is all zeros. Its place is counted from the corner of the whole image.
  void read(int component, int column, int row, JCOEF* block);

  void next_unit(JBLOCKROW* blocks) noexcept override;
  /// Throws the first error that `next_unit` has met.
  void check() const;

 private:
  struct Band {
    int number = -1;
    std::vector<Group> groups;
    GroupValues* values = nullptr;
  };
  struct Component {
    Grid grid;
    int first_group = 0;
    /// A unit may reach from one into the next.
    std::array<Band, 2> bands;
  };

  void unpack(const Component& component, int number, Band& band) const;

  const Container& container_;
  Rect covered_;
  Rect units_;
  std::vector<Component> components_;
  int units_done_ = 0;
  std::exception_ptr error_;
};

}  // namespace stoker::image::coefficients

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "formats/archives/zip.h"
#include "formats/arrays/npy.h"

namespace stoker {

/// The rows of an .npy or idx array along its first axis, each read from the file when it is asked
/// for.
class NpyColumn {
 public:
  /// `range` is the whole file, whose header this is. In Fortran order a row is scattered
  /// over all of it, so such an array is first copied to a nameless file, row after row.
  NpyColumn(const NpyHeader& header, const FileRange& range);

  /// Throws DataError unless the array has rows that a field can hold.
  static void check(const NpyHeader& header);

  /// Reads all rows now. For rows as small as MNIST's, a system call costs as much as all else that
  /// loading does.
  void hold_in_memory();

  /// A single whole number becomes int64.
  Field::Value read(std::int64_t index) const;
  void will_read(std::int64_t begin, std::int64_t end) const;

  /// The kind of a field of this name that holds these rows.
  Kind kind_as(const std::string& name) const;

 private:
  void gather_rows();

  NpyHeader header_;
  FileRange elements_;
  std::vector<std::uint8_t> held_;
  Shape row_shape_;
  std::uint64_t row_size_ = 0;
};

}  // namespace stoker

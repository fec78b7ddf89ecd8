#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "frames/columns/scalars.h"

namespace stoker::frames {

using Extents = std::vector<std::int64_t>;

/// The key of a column's metadata under which its shape is kept, as in "[-1, 28, 28]".
inline constexpr const char* shape_key = "stoker.shape";

/// "[3, ?]"
std::string describe_extents(const Extents& extents);
/// Whether they agree wherever both are known.
bool can_be_one(const Extents& first, const Extents& second);
/// Writes a cell's shape into a column's metadata.
void note_shape(ColumnType& type, const Extents& shape);

/// Reads the cells of one type of column as arrays or strings.
class CellReader {
 public:
  enum class Flaw : std::uint8_t { none, null, ragged, bad_vector, only_path };

  /// What a look at the offsets and bitmaps of some rows has found.
  struct Survey {
    Flaw flaw = Flaw::none;
    /// As stored, of each of the rows. Those within an empty list are unknown. Of ragged rows
    /// there are only the outer ones that agree.
    Extents extents = {};
    /// The elements are `begin` to `end` of `values`, which is null if a vector is sparse.
    const Column* values = nullptr;
    std::int64_t begin = 0;
    std::int64_t end = 0;
  };

  /// Nothing if functions cannot read the type. Throws UsageError if its noted shape does not fit.
  static std::optional<CellReader> of(const ColumnType& type);

  const CellType& type() const { return type_; }
  bool is_vector() const { return is_vector_; }
  /// What a survey must find, which differs from the cell's shape for a tensor that is stored flat.
  const Extents& stored_extents() const { return stored_; }

  /// There must be at least one row. If they differ in shape, they count as ragged.
  Survey survey(const Column& column, std::int64_t begin, std::int64_t end) const;
  /// Rows that have no flaw and fit the type, stacked. An array shares the column's memory, except
  /// for booleans, dictionaries, sparse vectors, permuted tensors and buffers that are not aligned.
  Field::Value read(const Column& column, std::int64_t begin, std::int64_t end) const;
  /// About how much memory the row takes once it is read.
  std::int64_t bytes_in(const Column& column, std::int64_t row) const;

 private:
  /// One depth of nested lists.
  struct Level {
    std::int64_t fixed_size = unknown;
    bool is_large = false;

    /// Where among the elements a list begins.
    std::int64_t start(const Column& lists, std::int64_t index) const;
  };

  explicit CellReader(Scalars scalars) : scalars_(std::move(scalars)) {}

  void take_tensor_shape(const ColumnType& type);
  void take_noted_shape(const ColumnType& type);
  Survey survey_vectors(const Column& column, std::int64_t begin, std::int64_t end) const;
  Survey survey_lists(const Column& column, std::int64_t begin, std::int64_t end) const;
  Array read_numbers(const Survey& found, const ArrayType& type) const;

  Scalars scalars_;
  std::vector<Level> levels_;
  CellType type_;
  Extents stored_;
  /// For a tensor whose axes are stored in another order, the elements between neighbours along
  /// each axis, with that of the rows first.
  Extents strides_;
  bool is_vector_ = false;
  /// A file as Hugging Face's data sets store it, whose first child has the bytes.
  bool is_wrapped_ = false;
};

}  // namespace stoker::frames

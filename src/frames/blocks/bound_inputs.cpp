#include "frames/blocks/bound_inputs.h"

#include <algorithm>
#include <set>

#include "base/lists.h"
#include "base/numbers.h"
#include "base/values/elements.h"
#include "data/rows.h"
#include "stoker/base/error.h"

namespace stoker::frames {
namespace {

std::string describe_unreadable(const ColumnType& type) {
  const std::string_view format = type.format;
  return format.starts_with("+l") || format.starts_with("+L") || format.starts_with("+w")
             ? "lists of something other than numbers, or nested more than 7 deep"
         : format == "+s"           ? "structs"
         : format == "+m"           ? "maps"
         : format.starts_with('t')  ? "dates or times"
         : format.starts_with("d:") ? "decimals"
                                    : concat("values of the Arrow format '", format, "'");
}

std::string describe_flaw(const CellReader& reader, const CellReader::Survey& found) {
  switch (found.flaw) {
    case CellReader::Flaw::null:
      return "holds a null";
    case CellReader::Flaw::ragged:
      return "holds lists of several lengths";
    case CellReader::Flaw::bad_vector:
      return "holds a damaged vector";
    case CellReader::Flaw::only_path:
      return "holds a file's path in place of its bytes";
    default:
      return concat("is ", reader.type(), ", but has a cell of shape ",
                    describe_extents(found.extents));
  }
}

bool is_sound(const CellReader& reader, const CellReader::Survey& found) {
  return found.flaw == CellReader::Flaw::none && can_be_one(found.extents, reader.stored_extents());
}

}  // namespace

BoundInputs::BoundInputs(const ChunkStream& source, const Inputs& inputs) {
  const std::vector<std::size_t> indices = source.indices_of(list_of(inputs, &Input::column));
  std::set<std::string_view> names;
  for (const Input& input : inputs) {
    const std::size_t index = indices[bound_.size()];
    const std::optional<CellReader> reader = CellReader::of(source.schema[index]);
    if (!reader) {
      throw UsageError(
          "column '", input.column, "' holds ", describe_unreadable(source.schema[index]),
          "; cast it to numbers, lists of them, a vector, a string or binary, or ", "leave it out");
    }
    if (!names.insert(input.name).second) {
      throw UsageError("there are two inputs named '", input.name, "'");
    }
    bound_.push_back({input, index, *reader});
  }
}

std::optional<std::vector<Extents>> BoundInputs::common_extents(const Chunk& chunk,
                                                                std::int64_t begin,
                                                                std::int64_t end) const {
  std::vector<Extents> extents;
  for (const Bound& one : bound_) {
    CellReader::Survey found = one.reader.survey(chunk.columns[one.index], begin, end);
    if (!is_sound(one.reader, found)) {
      return std::nullopt;
    }
    extents.push_back(std::move(found.extents));
  }
  return extents;
}

std::optional<BoundInputs::Fault> BoundInputs::fault_in(const Chunk& chunk,
                                                        std::int64_t row) const {
  for (const Bound& one : bound_) {
    const CellReader::Survey found = one.reader.survey(chunk.columns[one.index], row, row + 1);
    if (!is_sound(one.reader, found)) {
      return Fault{"column '" + one.input.column + "' " + describe_flaw(one.reader, found),
                   found.flaw == CellReader::Flaw::null};
    }
  }
  return std::nullopt;
}

Batch BoundInputs::block(const Chunk& chunk, std::int64_t begin, std::int64_t end) const {
  Batch block;
  block.set_count(end - begin);
  for (const Bound& one : bound_) {
    block.fields().emplace_back(one.input.name,
                                one.reader.read(chunk.columns[one.index], begin, end),
                                one.reader.type().kind);
  }
  return block;
}

Sample BoundInputs::row(const Chunk& chunk, std::int64_t row) const {
  return sample_at(block(chunk, row, row + 1), 0);
}

std::int64_t BoundInputs::bytes_a_row(const Chunk& chunk) const {
  const std::int64_t looks = std::min<std::int64_t>(chunk.rows, 16);
  std::int64_t bytes = 0;
  for (std::int64_t look = 0; look < looks; ++look) {
    for (const Bound& one : bound_) {
      bytes += one.reader.bytes_in(chunk.columns[one.index], look * chunk.rows / looks);
    }
  }
  return std::max<std::int64_t>(bytes / looks, 1);
}

bool BoundInputs::are_shapes_known() const {
  return std::ranges::all_of(bound_, [](const Bound& one) {
    const CellType& cell = one.reader.type();
    return cell.kind == Kind::array && !contains(cell.shape, unknown);
  });
}

Batch BoundInputs::made_up(std::int64_t rows, std::int64_t extent) const {
  Batch block;
  block.set_count(rows);
  for (const Bound& one : bound_) {
    CellType cell = one.reader.type();
    if (cell.kind != Kind::array) {
      block.fields().emplace_back(one.input.name, std::vector<std::string>(rows, "1"), cell.kind);
      continue;
    }
    std::ranges::replace(cell.shape, unknown, extent);
    const bool is_narrow = cell.dtype == DType::float16;
    const Array ones({is_narrow ? DType::float32 : cell.dtype, Shape(cell.shape).stacked(rows)});
    fill(ones, 1);
    block.fields().emplace_back(one.input.name, narrowed(ones, cell.dtype), cell.kind);
  }
  return block;
}

Inputs all_columns(const ChunkStream& source) {
  return list_of(source.schema, [](const ColumnType& type) { return Input(type.name); });
}

}  // namespace stoker::frames

#include "frames/columns/shapes.h"

#include <algorithm>

#include "base/lists.h"
#include "base/threads/host.h"
#include "frames/blocks/bound_inputs.h"
#include "stoker/base/error.h"

namespace stoker::frames {
namespace {

std::int64_t merged(std::int64_t one, std::int64_t other) {
  return one == unseen || one == other ? other : other == unseen ? one : unknown;
}

/// A column whose type leaves an extent open.
struct Watched {
  std::size_t index;
  CellReader reader;
  Extents seen;

  /// Returns whether the rows were alike.
  bool see(const Column& column, std::int64_t begin, std::int64_t end) {
    const CellReader::Survey found = reader.survey(column, begin, end);
    const bool is_lone = end - begin == 1;
    if (found.flaw == CellReader::Flaw::ragged && is_lone) {
      // Its outer lists were alike, and of those further in nothing can be promised.
      std::fill(seen.begin() + std::ssize(found.extents), seen.end(), unknown);
    } else if (found.flaw != CellReader::Flaw::none) {
      return false;
    }
    for (std::size_t axis = 0; axis < found.extents.size(); ++axis) {
      seen[axis] =
          merged(seen[axis], found.extents[axis] == unknown ? unseen : found.extents[axis]);
    }
    return true;
  }

  void see(const Column& column) {
    if (column.length > 0 && !see(column, 0, column.length)) {
      for (std::int64_t row = 0; row < column.length; ++row) {
        see(column, row, row + 1);
      }
    }
  }
};

}  // namespace

SeenShapes see_shapes(const ChunkStream& source) {
  std::vector<Watched> columns;
  for (std::size_t index = 0; index < source.schema.size(); ++index) {
    const std::optional<CellReader> reader = CellReader::of(source.schema[index]);
    if (reader && contains(reader->type().shape, unknown)) {
      Extents seen = reader->type().shape;
      std::ranges::replace(seen, unknown, unseen);
      columns.push_back({index, *reader, seen});
    }
  }
  while (const std::optional<Chunk> chunk = columns.empty() ? std::nullopt : source.next()) {
    check_interrupt();
    for (Watched& column : columns) {
      column.see(chunk->columns[column.index]);
    }
  }
  SeenShapes shapes;
  for (const Watched& column : columns) {
    shapes[source.schema[column.index].name] = column.seen;
  }
  return shapes;
}

SeenShapes merge_shapes(const std::vector<SeenShapes>& parts) {
  SeenShapes all;
  for (const SeenShapes& part : parts) {
    for (const auto& [name, seen] : part) {
      Extents& so_far = all.try_emplace(name, seen).first->second;
      std::ranges::transform(so_far, seen, so_far.begin(), merged);
    }
  }
  for (auto& entry : all) {
    std::ranges::replace(entry.second, unseen, unknown);
  }
  return all;
}

std::vector<ColumnInfo> analyze(Frame frame) {
  std::vector<ColumnInfo> columns = frame.columns();
  const SeenShapes shapes = merge_shapes({see_shapes(frame.chunks())});
  for (ColumnInfo& column : columns) {
    if (column.cell && shapes.contains(column.name)) {
      column.cell->shape = shapes.at(column.name);
    }
  }
  return columns;
}

Frame append_shape(Frame frame, const std::string& column, const std::vector<std::int64_t>& shape) {
  ChunkStream& source = frame.chunks();
  ColumnType& type = source.schema[source.index_of(column)];
  if (shape.empty()) {
    throw UsageError("column '", column,
                     "': expected a shape that begins with an extent for the rows, got []");
  }
  note_shape(type, {shape.begin() + 1, shape.end()});
  const BoundInputs checked(source, {column});
  return frame;
}

}  // namespace stoker::frames

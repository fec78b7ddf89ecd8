#include "stoker/frames/frame.h"

#include <utility>

#include "base/lists.h"
#include "frames/blocks/bound_inputs.h"
#include "frames/blocks/outputs.h"
#include "frames/blocks/stacking.h"
#include "frames/columns/interchange.h"

namespace stoker::frames {
namespace {

ChunkStream chunks_of(const Batch& columns) {
  ChunkStream stream;
  Chunk chunk{columns.fields().empty() ? 0 : count_rows(columns, std::nullopt)};
  for (const Field& field : columns.fields()) {
    Outputs alone({}, stream, /*may_be_null=*/false);
    alone.learn({field});
    stream.schema.push_back(alone.schema()[0]);
    chunk.columns.push_back(alone.write(Batch{field})[0]);
  }
  stream.next = pass_over({std::move(chunk)});
  return stream;
}

Field collect_column(const BoundInputs& input, const std::vector<Chunk>& chunks) {
  std::vector<Batch> blocks;
  std::optional<std::vector<Extents>> first;
  for (const Chunk& chunk : chunks) {
    const auto extents = input.common_extents(chunk, 0, chunk.rows);
    first = blocks.empty() ? extents : first;
    if (extents && extents == first) {
      blocks.push_back(input.block(chunk, 0, chunk.rows));
    }
  }
  if (blocks.size() == chunks.size()) {
    return (chunks.empty() ? input.made_up(0, 0) : joined_blocks(std::move(blocks))).fields()[0];
  }
  std::vector<Sample> rows;
  for (const Chunk& chunk : chunks) {
    for (std::int64_t row = 0; row < chunk.rows; ++row) {
      if (const auto fault = input.fault_in(chunk, row)) {
        throw DataError(fault->cause, " in row ", rows.size());
      }
      rows.push_back(input.row(chunk, row));
    }
  }
  return listed_rows(rows).fields()[0];
}

}  // namespace

Frame::Frame(ChunkStream chunks) : chunks_(std::make_unique<ChunkStream>(std::move(chunks))) {}
Frame::Frame(ArrowArrayStream* stream) : Frame(import_stream(stream)) {}
Frame::Frame(const Batch& columns) : Frame(chunks_of(columns)) {}
Frame::Frame(Frame&& other) noexcept = default;
Frame& Frame::operator=(Frame&& other) noexcept = default;
Frame::~Frame() = default;

ChunkStream& Frame::chunks() const {
  if (!chunks_) {
    throw UsageError("this frame has been used already, and can be read only once");
  }
  return *chunks_;
}

std::vector<ColumnInfo> Frame::columns() const {
  return list_of(chunks().schema, [](const ColumnType& type) {
    const std::optional<CellReader> reader = CellReader::of(type);
    return ColumnInfo{type.name, reader ? std::optional(reader->type()) : std::nullopt};
  });
}

void Frame::export_to(ArrowArrayStream* stream) && {
  const Frame taken = std::move(*this);
  export_stream(std::move(taken.chunks()), stream);
}

Batch Frame::collect() && {
  const Frame taken = std::move(*this);
  const BoundInputs inputs(taken.chunks(), all_columns(taken.chunks()));
  const std::vector<Chunk> all = read_all(taken.chunks());
  Batch columns;
  columns.set_count(sum_of(all, &Chunk::rows));
  for (const BoundInputs::Bound& input : inputs.all()) {
    columns.fields().push_back(collect_column(BoundInputs(input), all));
  }
  return columns;
}

}  // namespace stoker::frames

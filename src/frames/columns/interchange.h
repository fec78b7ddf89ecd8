#pragma once

#include <vector>

#include "frames/columns/column.h"

/// To and from the structures of Arrow's C interfaces. Buffers are shared, never copied.
namespace stoker::frames {

/// Of a record batch. It leaves `schema` as it is.
std::vector<ColumnType> import_schema(const ArrowSchema& schema);
/// These two take their argument over, and mark it as released.
Chunk import_chunk(ArrowArray* array);
ChunkStream import_stream(ArrowArrayStream* stream);

void export_schema(const std::vector<ColumnType>& schema, ArrowSchema* output);
void export_chunk(const Chunk& chunk, ArrowArray* output);
void export_stream(ChunkStream chunks, ArrowArrayStream* output);

/// Holds one of those structures, and releases it unless it has been handed on.
template <typename Structure>
struct Owned : Structure {
  Owned() : Structure{} {}
  explicit Owned(Structure* taken) : Structure(*taken) { taken->release = nullptr; }
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() {
    if (this->release != nullptr) {
      this->release(this);
    }
  }
};

}  // namespace stoker::frames

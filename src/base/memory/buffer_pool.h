#pragma once

#include <cstddef>
#include <memory>

#include "stoker/base/array.h"

namespace stoker {

/// Hands out memory for batches and takes it back when its last reference is gone. A new buffer of
/// tens of megabytes costs a page fault per page, which rivals the work of filling it.
/// Arrays may outlive the pool. Thread-safe.
class BufferPool {
 public:
  /// It keeps `max_idle` unused buffers, or more for as long as they fit in `idle_bytes`.
  explicit BufferPool(std::size_t max_idle, std::size_t idle_bytes = 0);

  /// An uninitialized array, aligned to a cache line.
  Array allocate(const ArrayType& type);
  /// Has the CPU fetch what dropping the array will touch. It does no harm to any other array.
  static void prefetch_count(const Array& array);

 private:
  class Shelf;
  template <typename T>
  struct InBuffer;

  std::shared_ptr<Shelf> shelf_;
};

}  // namespace stoker

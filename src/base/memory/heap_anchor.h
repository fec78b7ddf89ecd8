#pragma once

#include <cstdint>
#include <memory>

namespace stoker {

/// Keeps glibc from handing a step's activations back to the kernel, which would cost a page fault
/// for each 4 KB of them in the next step. glibc shrinks its heap only from the end, so one small
/// block there is enough, and no setting of the process changes. Destroying it lets the heap
/// shrink again. It does nothing under another allocator, or off the main thread.
class HeapAnchor {
 public:
  HeapAnchor();

  /// Call when much memory is in use. It costs nothing unless the heap's end has moved.
  void follow();

 private:
  struct Block;
  struct Delete {
    void operator()(Block* block) const;
  };

  std::uintptr_t first_end_;
  std::uintptr_t held_end_ = first_end_;
  std::unique_ptr<Block, Delete> anchor_;
};

}  // namespace stoker

#include "base/memory/heap_anchor.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <new>
#include <vector>

namespace stoker {
namespace {

constexpr std::uintptr_t least_change = std::uintptr_t{2} << 20;
// For the peak within a backward pass, which nobody sees. Until it is used it takes no memory.
constexpr std::uintptr_t headroom = std::uintptr_t{64} << 20;
constexpr std::uintptr_t most_growth = std::uintptr_t{1} << 30;

std::uintptr_t end_of_heap() { return std::bit_cast<std::uintptr_t>(sbrk(0)); }

}  // namespace

/// A little smaller than the smallest that glibc would map by itself. It is never written to.
struct HeapAnchor::Block {
  std::array<char, std::size_t{120} << 10> bytes;
};

void HeapAnchor::Delete::operator()(Block* block) const { delete block; }

HeapAnchor::HeapAnchor() : first_end_(end_of_heap()) {}

void HeapAnchor::follow() {
  const std::uintptr_t end = end_of_heap();
  const bool has_moved = end > held_end_ + least_change || end + least_change < held_end_;
  if (!has_moved || end > first_end_ + most_growth) {
    return;
  }
  const std::uintptr_t wanted = std::max(end, first_end_) + headroom;
  // The allocator cannot be asked for an address, so blocks fill the gaps until one lies beyond.
  std::vector<decltype(anchor_)> fillers(most_growth / sizeof(Block));
  for (auto& block : fillers) {
    block.reset(new (std::nothrow) Block);
    if (!block || std::bit_cast<std::uintptr_t>(block.get()) >= wanted) {
      anchor_ = std::move(block);
      break;
    }
  }
  held_end_ = end_of_heap();
}

}  // namespace stoker

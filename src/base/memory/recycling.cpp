#include "base/memory/recycling.h"

#include <algorithm>
#include <array>
#include <bit>
#include <new>
#include <utility>

#include "base/memory/sanitizer.h"

namespace stoker {
namespace {

// Beside the work of filling a larger block, the allocator costs nothing.
constexpr int max_block_bits = 16;
constexpr int min_block_bits = 6;
// Eight sizes to each doubling, so that at most an eighth of a block is wasted.
constexpr int step_bits = 3;
// Enough for the samples of a whole batch, which a collator drops all at once.
constexpr std::size_t max_idle_bytes = std::size_t{4} << 20;

bool is_recycled(std::size_t size) { return size <= std::size_t{1} << max_block_bits; }

struct SizeClass {
  explicit SizeClass(std::size_t wanted) {
    const std::size_t last_byte = std::max(wanted, (std::size_t{1} << min_block_bits) + 1) - 1;
    const int doublings = static_cast<int>(std::bit_width(last_byte)) - 1;
    const std::size_t steps = last_byte >> (doublings - step_bits);
    number = ((doublings - min_block_bits - 1) << step_bits) + steps;
    size = (steps + 1) << (doublings - step_bits);
  }

  std::size_t number;
  std::size_t size;
};

struct IdleBlock {
  IdleBlock* next;
};

/// It has no destructor, because arrays may be dropped after a thread's destructors have run.
struct IdleBlocks {
  void release() {
    for (IdleBlock*& first : by_class) {
      while (first != nullptr) {
        ::operator delete(std::exchange(first, first->next));
      }
    }
    bytes = 0;
  }

  std::array<IdleBlock*, (max_block_bits - min_block_bits) << step_bits> by_class{};
  std::size_t bytes = 0;
  bool has_ended = false;
};

thread_local IdleBlocks idle_blocks;

struct ReleaseAtThreadEnd {
  ~ReleaseAtThreadEnd() {
    idle_blocks.release();
    idle_blocks.has_ended = true;
  }
};

}  // namespace

void* take_block(std::size_t size) {
  if (!is_recycled(size)) {
    return ::operator new(size);
  }
  const SizeClass size_class(size);
  IdleBlocks& idle = idle_blocks;
  IdleBlock*& first = idle.by_class[size_class.number];
  void* block = first;
  if (block == nullptr) {
    block = ::operator new(size_class.size);
  } else {
    first = first->next;
    idle.bytes -= size_class.size;
  }
  mark_used(block, size, size_class.size);
  return block;
}

void give_back_block(void* block, std::size_t size) noexcept {
  IdleBlocks& idle = idle_blocks;
  if (!is_recycled(size) || idle.has_ended) {
    ::operator delete(block);
    return;
  }
  thread_local const ReleaseAtThreadEnd release;
  if (idle.bytes > max_idle_bytes) {
    idle.release();  // All of them, or sizes that are no longer wanted would keep the others out.
  }
  const SizeClass size_class(size);
  IdleBlock*& first = idle.by_class[size_class.number];
  mark_used(block, sizeof(IdleBlock), size_class.size);
  first = new (block) IdleBlock{first};
  idle.bytes += size_class.size;
}

}  // namespace stoker

#include "base/buffer_pool.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <new>
#include <vector>

#include "base/fork.h"

namespace stoker {
namespace {

constexpr std::size_t cache_line = 64;
constexpr std::size_t huge_page = std::size_t{2} << 20;
// Below this the allocator recycles well enough, and such buffers would crowd out the large ones.
constexpr std::size_t min_pooled_size = std::size_t{64} << 10;

struct Free {
  void operator()(void* memory) const { std::free(memory); }
};

struct Buffer {
  std::unique_ptr<void, Free> memory;
  std::size_t size = 0;
};

Buffer new_buffer(std::size_t size) {
  const std::size_t alignment = size >= 2 * huge_page ? huge_page : cache_line;
  size = (size / alignment + 1) * alignment;
  Buffer buffer{std::unique_ptr<void, Free>(std::aligned_alloc(alignment, size)), size};
  if (!buffer.memory) {
    throw std::bad_alloc();
  }
  if (alignment == huge_page) {
    madvise(buffer.memory.get(), size, MADV_HUGEPAGE);  // Only a hint, so failure is fine.
  }
  return buffer;
}

}  // namespace

class BufferPool::Shelf {
 public:
  explicit Shelf(std::size_t max_idle) : max_idle_(max_idle) { idle_.reserve(max_idle + 1); }

  Buffer take(std::size_t size) {
    const std::lock_guard lock(mutex_);
    // The newest is the likeliest to be in the cache. One far too large would be wasted.
    const auto found = std::find_if(idle_.rbegin(), idle_.rend(), [&](const Buffer& buffer) {
      return buffer.size >= size && buffer.size / 4 <= size;
    });
    if (found == idle_.rend()) {
      return new_buffer(size);
    }
    Buffer buffer = std::move(*found);
    idle_.erase(std::next(found).base());
    return buffer;
  }

  void put_back(Buffer buffer) {
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(buffer));
    if (idle_.size() > max_idle_) {
      idle_.erase(idle_.begin());
    }
  }

 private:
  ForkSafeMutex mutex_;
  std::vector<Buffer> idle_;
  std::size_t max_idle_;
};

BufferPool::BufferPool(std::size_t max_idle) : shelf_(std::make_shared<Shelf>(max_idle)) {}

Array BufferPool::allocate(const ArrayType& type) {
  if (type.byte_size() < min_pooled_size) {
    return {type, new_buffer(type.byte_size()).memory};
  }
  Buffer buffer = shelf_->take(type.byte_size());
  const auto release = [shelf = std::weak_ptr(shelf_), size = buffer.size](void* memory) {
    Buffer returned{std::unique_ptr<void, Free>(memory), size};
    if (const std::shared_ptr<Shelf> alive = shelf.lock()) {
      alive->put_back(std::move(returned));
    }
  };
  return {type, std::shared_ptr<void>(buffer.memory.release(), release)};
}

}  // namespace stoker

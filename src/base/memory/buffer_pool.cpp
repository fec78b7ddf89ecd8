#include "base/memory/buffer_pool.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <new>
#include <vector>

#include "base/memory/sanitizer.h"
#include "base/threads/fork.h"

namespace stoker {
namespace {

constexpr std::size_t cache_line = 64;
constexpr std::size_t huge_page = std::size_t{2} << 20;
// Below this the allocator recycles well enough, and such buffers would crowd out the large ones.
constexpr std::size_t min_pooled_size = std::size_t{16} << 10;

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

/// Memory is taken from the system, and given back to it, outside the lock.
class BufferPool::Shelf {
 public:
  Shelf(std::size_t max_idle, std::size_t max_bytes) : max_idle_(max_idle), max_bytes_(max_bytes) {}

  Buffer take(std::size_t size) {
    std::unique_lock lock(mutex_);
    // The newest is the likeliest to be in the cache. One far too large would be wasted.
    const auto found = std::find_if(idle_.rbegin(), idle_.rend(), [&](const Buffer& buffer) {
      return buffer.size >= size && buffer.size / 4 <= size;
    });
    if (found != idle_.rend()) {
      return remove(std::next(found).base());
    }
    lock.unlock();
    return new_buffer(size);
  }

  void put_back(Buffer buffer) {
    mark_used(buffer.memory.get(), 0, buffer.size);
    std::vector<Buffer> surplus;
    const std::lock_guard lock(mutex_);
    bytes_ += buffer.size;
    idle_.push_back(std::move(buffer));
    while (idle_.size() > max_idle_ && bytes_ > max_bytes_) {
      surplus.push_back(remove(idle_.begin()));
    }
  }

 private:
  Buffer remove(std::vector<Buffer>::iterator place) {
    Buffer buffer = std::move(*place);
    idle_.erase(place);
    bytes_ -= buffer.size;
    return buffer;
  }

  ForkSafeMutex mutex_;
  std::vector<Buffer> idle_;
  std::size_t bytes_ = 0;
  std::size_t max_idle_;
  std::size_t max_bytes_;
};

BufferPool::BufferPool(std::size_t max_idle, std::size_t idle_bytes)
    : shelf_(std::make_shared<Shelf>(max_idle, idle_bytes)) {}

Array BufferPool::allocate(const ArrayType& type) {
  if (type.byte_size() < min_pooled_size) {
    return {type, new_buffer(type.byte_size()).memory};
  }
  Buffer buffer = shelf_->take(type.byte_size());
  mark_used(buffer.memory.get(), type.byte_size(), buffer.size);
  const auto release = [shelf = std::weak_ptr(shelf_), size = buffer.size](void* memory) {
    Buffer returned{std::unique_ptr<void, Free>(memory), size};
    if (const std::shared_ptr<Shelf> alive = shelf.lock()) {
      alive->put_back(std::move(returned));
    }
  };
  return {type, std::shared_ptr<void>(buffer.memory.release(), release)};
}

}  // namespace stoker

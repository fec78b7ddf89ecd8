#include "base/memory/buffer_pool.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <new>
#include <utility>
#include <vector>

#include "base/memory/prefetch.h"
#include "base/memory/sanitizer.h"
#include "base/numbers.h"
#include "base/threads/fork.h"

namespace stoker {
namespace {

// A buffer starts with its count of references.
constexpr std::size_t buffer_head_size = cache_line_size;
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
  const std::size_t alignment = size >= 2 * huge_page ? huge_page : cache_line_size;
  size = divide_up(size, alignment) * alignment;
  Buffer buffer{std::unique_ptr<void, Free>(std::aligned_alloc(alignment, size)), size};
  if (!buffer.memory) {
    throw std::bad_alloc();
  }
  if (alignment == huge_page) {
    madvise(buffer.memory.get(), size, MADV_HUGEPAGE);  // Only a hint, so failure is fine.
  }
  return buffer;
}

/// Small buffers that wait to be freed. Freeing what other threads have allocated takes a lock and
/// several cache misses, and the consumer of a flow has no time for that.
class Litter {
 public:
  Litter() = default;
  Litter(const Litter&) = delete;
  Litter& operator=(const Litter&) = delete;
  ~Litter() { sweep(); }

  void drop(Buffer buffer) {
    if (count_++ >= max_count) {
      sweep();
    }
    mark_used(buffer.memory.get(), sizeof(Piece), buffer.size);
    auto* piece = new (buffer.memory.release()) Piece{newest_};
    while (!newest_.compare_exchange_weak(piece->next, piece)) {
    }
  }

  void sweep() {
    if (newest_ == nullptr) {
      return;
    }
    count_ = 0;
    for (Piece* piece = newest_.exchange(nullptr); piece != nullptr;) {
      Free()(std::exchange(piece, piece->next));
    }
  }

 private:
  struct Piece {
    Piece* next;
  };

  static constexpr int max_count = 1024;

  std::atomic<Piece*> newest_ = nullptr;
  std::atomic<int> count_ = 0;
};

}  // namespace

/// Memory is taken from the system, and given back to it, outside the lock.
class BufferPool::Shelf {
 public:
  Shelf(std::size_t max_idle, std::size_t max_bytes) : max_idle_(max_idle), max_bytes_(max_bytes) {}

  Buffer take(std::size_t size) {
    litter_.sweep();
    if (size < min_pooled_size) {
      return new_buffer(size);
    }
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
    if (buffer.size < min_pooled_size) {
      litter_.drop(std::move(buffer));
      return;
    }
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

  Litter litter_;
  ForkSafeMutex mutex_;
  std::vector<Buffer> idle_;
  std::size_t bytes_ = 0;
  std::size_t max_idle_;
  std::size_t max_bytes_;
};

/// The allocator of an array's count of references. It puts that at the head of the buffer, and
/// returns the buffer when the count goes.
template <typename T>
struct BufferPool::InBuffer {
  using value_type = T;

  InBuffer(std::weak_ptr<Shelf> home, void* start, std::size_t length)
      : shelf(std::move(home)), head(start), size(length) {}
  template <typename Other>
  // NOLINTNEXTLINE(google-explicit-constructor)
  InBuffer(const InBuffer<Other>& other) : InBuffer(other.shelf, other.head, other.size) {}

  T* allocate(std::size_t /*one*/) const {
    static_assert(sizeof(T) <= buffer_head_size);
    return static_cast<T*>(head);
  }

  void deallocate(T* /*count*/, std::size_t /*one*/) const {
    Buffer buffer{std::unique_ptr<void, Free>(head), size};
    if (const std::shared_ptr<Shelf> alive = shelf.lock()) {
      alive->put_back(std::move(buffer));
    }
  }

  bool operator==(const InBuffer& other) const { return head == other.head; }

  std::weak_ptr<Shelf> shelf;
  void* head;
  std::size_t size;
};

BufferPool::BufferPool(std::size_t max_idle, std::size_t idle_bytes)
    : shelf_(std::make_shared<Shelf>(max_idle, idle_bytes)) {}

Array BufferPool::allocate(const ArrayType& type) {
  const std::size_t size = buffer_head_size + type.byte_size();
  Buffer buffer = shelf_->take(size);
  mark_used(buffer.memory.get(), size, buffer.size);
  auto* head = static_cast<std::uint8_t*>(buffer.memory.release());
  const auto nothing = [](void* /*data*/) {};
  return {type, std::shared_ptr<void>(head + buffer_head_size, nothing,
                                      InBuffer<char>(shelf_, head, buffer.size))};
}

void BufferPool::prefetch_count(const Array& array) {
  const auto address = std::bit_cast<std::uintptr_t>(array.data());
  prefetch(std::bit_cast<const void*>(address - buffer_head_size), buffer_head_size);
}

}  // namespace stoker

#pragma once

#include <cstddef>

/// Small blocks of memory that each thread keeps for itself, so that a thread which makes and drops
/// samples soon stops calling the allocator.
namespace stoker {

/// As `operator new`, but from the blocks that this thread has given back if one of them fits.
void* take_block(std::size_t size);
/// Any thread may give a block back, with the size that it was taken with.
void give_back_block(void* block, std::size_t size) noexcept;

/// The same as an allocator, for `std::allocate_shared`.
template <typename T>
struct RecyclingAllocator {
  using value_type = T;

  RecyclingAllocator() = default;
  template <typename Other>
  // NOLINTNEXTLINE(google-explicit-constructor)
  RecyclingAllocator(const RecyclingAllocator<Other>& /*other*/) {}

  T* allocate(std::size_t count) { return static_cast<T*>(take_block(count * sizeof(T))); }
  void deallocate(T* block, std::size_t count) { give_back_block(block, count * sizeof(T)); }

  bool operator==(const RecyclingAllocator&) const = default;
};

}  // namespace stoker

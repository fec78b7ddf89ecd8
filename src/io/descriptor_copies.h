#pragma once

#include <atomic>

namespace stoker {

/// Opens a file again for each worker thread, once it has been read often. Linux counts the users
/// of an open file at every read, and many cores that share that count wait for each other.
/// The copies of all files together take at most an eighth of the descriptors that the process
/// may have. Thread-safe, without locks.
class DescriptorCopies {
 public:
  DescriptorCopies() = default;
  DescriptorCopies(const DescriptorCopies&) = delete;
  DescriptorCopies& operator=(const DescriptorCopies&) = delete;
  ~DescriptorCopies();

  /// What this thread should read from: its own copy of `original`, or that itself.
  int choose(int original);

 private:
  struct Table;

  Table& table();

  std::atomic<int> shared_reads_ = 0;
  std::atomic<Table*> table_ = nullptr;
};

}  // namespace stoker

#pragma once

#include <ATen/core/Generator.h>
#include <ATen/core/Tensor.h>

#include <cstdint>
#include <utility>
#include <vector>

namespace stoker {

/// The CPU's, and the device's if that is another.
std::vector<at::Generator> generators_for(at::Device device);

/// One more than `torch::manual_seed` was last given, or 0.
std::uint64_t manual_seed();

/// Afterwards the generators, LibTorch's thread count and its algorithms are as they were.
class BorrowedProcess {
 public:
  BorrowedProcess(at::Device device, bool deterministic);
  BorrowedProcess(const BorrowedProcess&) = delete;
  BorrowedProcess& operator=(const BorrowedProcess&) = delete;
  ~BorrowedProcess();

 private:
  std::vector<std::pair<at::Generator, at::Tensor>> states_;
  int threads_;
  bool sets_algorithms_;
  bool only_warned_;
  bool filled_memory_;
};

}  // namespace stoker

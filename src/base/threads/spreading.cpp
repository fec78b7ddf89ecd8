#include "base/threads/spreading.h"

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "base/numbers.h"
#include "base/threads/thread_pool.h"
#include "stoker/base/error.h"
#include "stoker/base/large_copy.h"

namespace stoker {
namespace {

constexpr std::size_t min_bytes_for_a_thread = std::size_t{8} << 20;
/// More would only wait for memory.
constexpr std::size_t most_spreading_threads = 16;

}  // namespace

void spread_over_cores(std::size_t count, std::size_t bytes,
                       const std::function<void(std::size_t)>& work) {
  std::atomic<std::size_t> next = 0;
  const auto take_turns = [&] {
    for (std::size_t index = next++; index < count; index = next++) {
      work(index);
    }
  };
  const std::size_t wanted =
      std::min({bytes / min_bytes_for_a_thread, count, most_spreading_threads});
  const std::size_t threads = wanted < 2 ? 1 : std::min<std::size_t>(wanted, available_cores());
  std::vector<std::jthread> helpers;
  while (helpers.size() + 1 < threads && next < count) {
    helpers.emplace_back(take_turns);
  }
  take_turns();
}

void internal::copy_over_cores(std::span<const std::uint8_t> source,
                               std::span<std::uint8_t> target) {
  // Several for each thread, so that one that waits for a core leaves its share to the others.
  constexpr std::size_t piece_size = min_bytes_for_a_thread / 4;
  if (source.size() != target.size()) {
    throw UsageError("cannot copy ", source.size(), " bytes into ", target.size());
  }
  spread_over_cores(divide_up(source.size(), piece_size), source.size(), [&](std::size_t piece) {
    const std::size_t start = piece * piece_size;
    std::copy_n(&source[start], std::min(piece_size, source.size() - start), &target[start]);
  });
}

}  // namespace stoker

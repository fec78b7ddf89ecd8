#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <vector>

#include "data/chooser.h"

namespace stoker {

/// One epoch of a plan's stream, in the order that the flow gives it.
class StreamOrder {
 public:
  StreamOrder(const Plan& plan, std::int64_t epoch, const std::atomic<bool>& cancelled);

  /// Nothing from the epoch's end on. Throws Interrupted once `cancelled` is set.
  std::optional<Streamed> next();

 private:
  std::optional<Streamed> read();

  const Plan& plan_;
  std::int64_t epoch_;
  const std::atomic<bool>& cancelled_;
  Random shuffling_;
  Pass pass_;
  std::int64_t count_ = 0;
  bool ended_ = false;
  std::vector<Streamed> buffer_;
};

}  // namespace stoker

#pragma once

#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

#include "data/batch_builder.h"
#include "data/plan.h"

namespace stoker {

/// Where in a run a sample stands.
struct Ticket {
  Position position;
  /// Its index in the source.
  std::int64_t index = 0;
  /// The batch that it goes into, if any, and its row there.
  BatchBuilder* builder = nullptr;
  std::int64_t row = 0;
};

/// A plan's stages, fused and ready to run, with the time they have taken. It knows nothing of
/// order or threads. Thread-safe.
class Pipeline {
 public:
  /// A thread's own count of the time per stage, merged now and then by `record`.
  struct Tally {
    std::vector<double> seconds;
    std::int64_t samples = 0;
  };

  explicit Pipeline(Plan plan);

  const Plan& plan() const { return plan_; }

  /// Reads a sample, applies the operations and adds it to its batch. Errors name its place.
  Sample load(const Ticket& ticket, bool keep_encoded, Tally& tally) const;
  /// Applies the operations that follow `batch`. `start` is the position of its first row.
  void finish(Batch& batch, const Position& start);

  Tally new_tally() const;
  void record(const Tally& tally);
  void record_delivery(std::int64_t samples, double seconds_waited);
  FlowStats stats() const;

 private:
  struct Stage {
    OperationPointer operation;
    int first_random_stage;
  };

  static std::vector<Stage> fuse(const std::vector<OperationPointer>& operations);

  Plan plan_;
  std::vector<Stage> sample_stages_;
  std::vector<Stage> batch_stages_;

  mutable std::mutex mutex_;
  FlowStats stats_;
};

}  // namespace stoker

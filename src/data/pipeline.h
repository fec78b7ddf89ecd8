#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/fork.h"
#include "data/batch_builder.h"
#include "data/plan.h"

namespace stoker {

/// Where in a run a sample, or the first row of a batch, stands.
struct Ticket {
  Position position;
  /// Its index in the source.
  std::int64_t index = 0;
  /// The sample itself, to be taken, if a stream has given it.
  Sample* streamed = nullptr;
  /// The batch that it goes into, if any, and its row there.
  BatchBuilder* builder = nullptr;
  std::int64_t row = 0;
  bool keep_encoded = false;
  const std::atomic<bool>* cancelled = nullptr;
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

  /// What `Stage::start` returned for each stage.
  using Leases = std::vector<std::shared_ptr<void>>;
  Leases start() const;
  /// Holds these for the next reader, in place of any held so far.
  void keep(Leases leases);

  /// Reads a sample, applies the operations and adds it to its batch. Errors name its place.
  Sample load(const Ticket& ticket, Tally& tally) const;
  Batch collate(std::vector<Sample> samples, const Ticket& ticket);
  /// Applies the operations that follow `batch`.
  void finish(Batch& batch, const Ticket& ticket);

  Tally new_tally() const;
  void record(const Tally& tally);
  void record_reading(double seconds);
  void record_wait(double seconds);
  void record_delivery(std::int64_t samples);
  FlowStats stats() const;

 private:
  struct Fused {
    OperationPointer operation;
    int first_random_stage;
  };

  static std::vector<Fused> fuse(const std::vector<OperationPointer>& operations);
  Sample read(const Ticket& ticket) const;

  Plan plan_;
  std::vector<Fused> sample_stages_;
  std::vector<Fused> batch_stages_;

  mutable ForkSafeMutex mutex_;
  Leases kept_;
  FlowStats stats_;
};

}  // namespace stoker

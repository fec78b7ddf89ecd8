#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <stop_token>
#include <utility>

#include "stoker/train/callback.h"

namespace stoker {

/// What to do if the run folder holds a checkpoint.
enum class Resume : std::uint8_t {
  /// Go on from it, but refuse if the model, data, flow or starting hyper-parameters differ.
  automatic,
  /// Refuse. A run is never overwritten.
  never,
  /// Go on from it in spite of differences, with this program's values where they differ.
  force,
};

struct TrainerOptions {
  /// Where metrics, the log and checkpoints go. Without it nothing is written.
  std::filesystem::path run_dir = {};
  Resume resume = Resume::automatic;
  /// Prints nothing but warnings.
  bool quiet = false;
  /// The step's outputs are logged as their means over this many steps.
  std::int64_t log_every = 50;
  /// When a stop is requested, `fit` finishes its step, saves and returns.
  std::stop_token stop = {};
  /// Makes SIGINT and SIGTERM request a stop during `fit`. A second one acts as it usually would.
  bool handle_signals = false;
};

struct FitOptions {
  /// The length of the whole run, including any part that is done already.
  std::int64_t epochs = 1;
};

/// Repeats a step over a flow. With a run folder it can be killed at any moment: the same program
/// goes on from the last checkpoint, and on the CPU ends with the same weights, bit for bit.
class Trainer {
 public:
  /// `learner` must outlive the Trainer. `flow` must be batched, and not sharded.
  Trainer(Learner& learner, DataFlow flow, TrainerOptions options = {});
  Trainer(Trainer&&) noexcept;
  Trainer& operator=(Trainer&&) noexcept;
  ~Trainer();

  template <std::derived_from<Callback> T>
  Trainer& add(T callback) {
    return add(std::make_shared<T>(std::move(callback)));
  }
  Trainer& add(std::shared_ptr<Callback> callback);

  /// Trains until the run has had `epochs` or is stopped, and returns all that it has logged,
  /// before a resume too. Throws TrainingError if the loss is not finite.
  History fit(const FitOptions& options);

  /// Where the last `fit` ended. It was stopped early unless this is `finished()`.
  const Progress& progress() const;

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace stoker

#pragma once

#include <cstdint>
#include <deque>
#include <variant>

#include "report/hub.h"
#include "train/run_state.h"

namespace stoker {

/// Turns the steps' outputs and what callbacks log into records. It never waits for a GPU by
/// itself: a record is held back, with those after it, until the outputs before it are ready.
class Recorder {
 public:
  /// Every output with "loss" in its name must be finite if `checks_all_losses`, and else "loss".
  Recorder(Hub& hub, LoopState& state, bool checks_all_losses)
      : hub_(hub), state_(state), checks_all_losses_(checks_all_losses) {}

  void add(std::int64_t step, BatchOutputs batch);

  /// The record that is being filled.
  LogRecord& record() { return record_; }
  const LogRecord& record() const { return record_; }
  /// Starts the next. With `with_means` this one gets the outputs since the last that did.
  void close(const Progress& progress, bool with_means);

  /// Waits for all outputs. This and `close` throw TrainingError for a loss that is not finite.
  void catch_up() { drain(/*waits=*/true); }

  const Metrics& latest_means() const { return latest_means_; }

 private:
  struct Unread {
    std::int64_t step;
    BatchOutputs batch;
  };
  struct Held {
    LogRecord record;
    bool with_means;
  };

  void drain(bool waits);
  void read(const Unread& unread);
  void write(Held held);

  Hub& hub_;
  LoopState& state_;
  bool checks_all_losses_;
  std::deque<std::variant<Unread, Held>> queue_;
  std::int64_t held_records_ = 0;
  LogRecord record_;
  Metrics latest_means_;
};

}  // namespace stoker

// What the ranks of a Loop do together between its steps: agree on requests, and save.
#include <utility>

#include "base/threads/host.h"
#include "group/exchange.h"
#include "stoker/base/warning.h"
#include "stoker/train/callbacks.h"
#include "train/checkpoint/checkpoints.h"
#include "train/checkpoint/resume.h"
#include "train/distributed/shared_snapshot.h"
#include "train/loop/loop.h"
#include "train/loop/stop_signals.h"

namespace stoker {
namespace {

constexpr double seconds_between_pages = 30;

}  // namespace

bool Loop::should_stop() const {
  return stop_requested_ || is_told_to_stop(options_) || synchronizer_.is_asked_to_stop();
}

// A stop comes first even if the batch has failed, since the signal that asks for it may have ended
// the worker processes too.
void Loop::wait_for_batch() {
  monitor_.enter(Phase::data);
  while (!should_stop() && !stepper_.is_ready()) {
    check_interrupt();
  }
}

// Or a job would train on until its next checkpoint, only to find that it cannot save.
void Loop::check_folder() {
  if (!run_dir().empty()) {
    together(group(), [&] { journal_.check_folder(); });
  }
}

// Or ranks that add up their gradients would drift apart unnoticed.
void Loop::compare_values() {
  next_comparison_ = state_.step + options_.log_every;
  if (group().size() == 1) {
    return;
  }
  const std::vector<Json> ranks = gather_json(group(), values_.all());
  for (std::size_t rank = 1; rank < ranks.size(); ++rank) {
    for (const auto& entry : ranks[0].items()) {
      if (const Json other = ranks[rank].value(entry.key(), Json());
          other != entry.value() && entry.key() != batch_size_name) {
        throw UsageError(
            entry.key(), " is ", entry.value(), " on rank 0, but ", other, " on rank ", rank,
            "; a value that is set, or a metric that is followed, must be the same on all");
      }
    }
  }
}

// A finish takes effect at once, and the rest are returned.
Loop::Requests Loop::agree_on_requests() {
  const bool wants_checkpoint = std::exchange(checkpoint_requested_, false);
  if (group().size() == 1 || team_.asks_alike()) {
    return {wants_checkpoint,
            group().size() == 1 ? should_stop() : synchronizer_.is_asked_to_stop()};
  }
  const Array votes = Array::of<std::int64_t>(
      {wants_checkpoint ? 1 : 0, should_stop() ? 1 : 0, finish_requested_ ? 1 : 0});
  group().all_reduce(votes);
  const std::span<std::int64_t> counts = votes.values<std::int64_t>();
  progress_.finished_early = state_.finished_early |= counts[2] > 0;
  return {counts[0] > 0, counts[1] > 0};
}

// Does what any rank has asked for, and returns whether there is another step.
bool Loop::meet() {
  while (true) {
    recorder_.share();
    if (!progress_.finished() && !checkpoint_requested_ && !finish_requested_) {
      wait_for_batch();
    }
    monitor_.enter(Phase::other);
    if (state_.step >= next_comparison_) {
      check_folder();
      compare_values();
    }
    const Requests requests = agree_on_requests();
    if (progress_.finished() || requests.stop) {
      return false;
    }
    if (!requests.checkpoint) {
      return true;
    }
    save();
  }
}

// If other ranks do not ask too, they must not yet see their callbacks act on the finish.
void Loop::request_finish() {
  finish_requested_ = true;
  if (group().size() == 1 || team_.asks_alike()) {
    progress_.finished_early = state_.finished_early = true;
  }
}

void Loop::save() {
  monitor_.enter(Phase::step);
  recorder_.catch_up();
  compare_values();
  monitor_.enter(Phase::saving);
  if (!run_dir().empty() && state_.step != saved_step_) {
    RankState own;
    together(group(), [&] {
      note_changed_settings(trainer_);
      own = {state_, trainer_.callbacks.states(), roles_.optimizer.optimizer_state()};
    });
    std::vector<RankState> others = team_.serves() ? trainer_.workers : gather_ranks(group(), own);
    together(group(), [&] {
      if (writes()) {
        write_checkpoint(std::move(own), std::move(others));
      }
    });
    saved_step_ = state_.step;
  } else if (!run_dir().empty() && state_.step > 0) {
    // The attempt that saved this step may have been killed before it had tidied up.
    together(group(), [&] {
      if (writes()) {
        uploads() == nullptr ? tidying_checkpoints()()
                             : uploads()->add("tidying", tidying_checkpoints());
      }
    });
  }
  monitor_.enter(Phase::other);
}

void Loop::write_checkpoint(RankState own, std::vector<RankState> others) {
  const Snapshot snapshot{learner_.saved_weights(),   std::move(own.optimizer_state),
                          roles_.averaging.average(), roles_.tuning.hyperparameters(),
                          trainer_.identity,          state_,
                          describe_length(progress_), std::move(own.callback_states),
                          std::move(others),          hub_.commit()};
  if (uploads() != nullptr) {
    upload_checkpoint(run_dir(), snapshot, *uploads(), tidying_checkpoints());
  } else {
    save_checkpoint(run_dir(), snapshot, [&] { journal_.check_folder(); });
    tidying_checkpoints()();
  }
  if (!progress_.finished() && state_.times.total() >= next_page_seconds_) {
    write_page();
  }
}

// In an object store it runs in the background, and so must not refer to this loop.
UploadTask Loop::tidying_checkpoints() const {
  const auto* keep_best = trainer_.callbacks.find<KeepBest>();
  const Retention retention{trainer_.callbacks.find<Checkpoint>()->keep(),
                            keep_best == nullptr ? 0 : keep_best->best_step()};
  if (uploads() != nullptr) {
    return
        [note = journal_.noting_checkpoint(), folder = run_dir(), retention, known = known_steps_] {
          note();
          remove_old_uploads(folder, retention, *known);
        };
  }
  return [this, retention] {
    journal_.noting_checkpoint()();
    remove_old_checkpoints(run_dir(), retention, [&] { journal_.check_folder(); });
  };
}

void Loop::finish_uploads() {
  if (!run_dir().empty()) {
    monitor_.enter(Phase::saving);
    together(group(), [&] { journal_.finish_uploads(); });
    monitor_.enter(Phase::other);
  }
}

void Loop::write_page() {
  next_page_seconds_ = state_.times.total() + seconds_between_pages;
  try {
    hub_.write_page();
  } catch (const DataError& error) {  // Damage to the logs must not end a run that is sound.
    warn(concat("the report was not written: ", error.what()));
  }
}

}  // namespace stoker

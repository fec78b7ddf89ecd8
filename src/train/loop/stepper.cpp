#include "train/loop/stepper.h"

#include "data/outline.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

std::optional<std::int64_t> end_pass(const TrainerState& trainer) {
  if (trainer.options.steps_per_epoch || trainer.progress.epochs == 0) {
    return std::nullopt;
  }
  const LoopState& loop = trainer.loop;
  return loop.position.epoch - (loop.has_ended_pass ? 1 : 0) + trainer.progress.epochs - loop.epoch;
}

Batch empty_batch() {
  Batch batch;
  batch.drop();
  return batch;
}

}  // namespace

void throw_no_batch(const DataFlow& flow, std::int64_t epoch) {
  throw DataError("Trainer: ", outline_of(flow).is_stream() ? "the stream" : "the flow",
                  " gives no batch in epoch ", epoch);
}

Stepper::Stepper(TrainerState& trainer, const Team& team, Monitor& monitor)
    : roles_(trainer.roles),
      options_(trainer.options),
      state_(trainer.loop),
      team_(team),
      monitor_(monitor),
      seed_(outline_of(trainer.flow).seed),
      policy_(roles_, options_, state_, team),
      feed_(team.flow(), state_.batch_size, state_.position, state_.stream_state,
            end_pass(trainer)),
      batch_(empty_batch()) {
  state_.user_seed = team.seed_of_slice(state_.user_seed);
  if (team.passes_jointly()) {
    stand_in_.emplace(roles_, Activity::training, trainer.flow, team.slice());
  }
}

void Stepper::seed() {
  const auto user_seed = static_cast<std::int64_t>(state_.user_seed);
  roles_.learner.seed(
      Random({seed_, RandomUse::step, user_seed, state_.step, team_.draws()}).bits());
}

void Stepper::start_epoch() {
  state_.batch_size = state_.next_batch_size;
  feed_.set_batch_size(state_.batch_size);
  feed_.refresh();
  withdraw_batches();  // The next may now be another.
}

void Stepper::fetch_batch() {
  batch_ = empty_batch();  // First, so that its memory can serve another.
  has_had_batch_ = false;
  is_batch_lent_ = false;
  if (is_idle()) {
    return;
  }
  const Position start = feed_.position();
  if (start.sample == 0) {
    roles_.forward_state.start_pass(/*training=*/true);
  }
  monitor_.enter(Phase::data);
  if (std::optional<Batch> batch = feed_.next()) {
    batch_ = std::move(*batch);
    has_had_batch_ = true;
  } else if (!outline_of(flow()).is_rank_local || team_.workers() == 1) {
    throw_no_batch(flow(), start.epoch);
  }
}

bool Stepper::announce_next_batch() {
  const std::optional<Batch> next = prefetching_ != nullptr ? feed_.peek() : std::nullopt;
  if (next) {
    prefetching_->expect_batch(&*next);
  }
  return next.has_value();
}

void Stepper::withdraw_batches() {
  if (prefetching_ != nullptr) {
    prefetching_->expect_batch(nullptr);
  }
}

void Stepper::forward() {
  monitor_.enter(Phase::step);
  if (batch_.count() == 0) {  // All its samples may have been dropped, or gone to other ranks.
    if (stand_in_) {
      stand_in_->pass();
    } else if (team_.all().size() > 1 && !team_.serves() &&
               roles_.passes_jointly(Activity::training)) {
      throw UsageError("Trainer: rank ", team_.all().rank(), " has no samples at step ",
                       state_.step + 1, ", but the others' SyncBatchNorm would wait for it; with ",
                       "an update of your own or LocalSteps, batch with drop_last");
    }
    return;
  }
  if (stand_in_) {
    stand_in_->offer(batch_);
  }
  if (is_batch_lent_) {
    withdraw_batches();
  }
  const bool is_announced = announce_next_batch();
  outputs_ = policy_.forward(batch_);
  if (!is_announced) {
    announce_next_batch();
  }
  heap_.follow();
  samples_ += batch_.count();
}

// Where this rank's own data has ended, another's may fill the step.
void Stepper::catch_up_on_passes(std::int64_t made) {
  for (; stand_in_ && team_.has_own_positions() && made < options_.accumulate; ++made) {
    policy_.backward(/*is_last=*/false);
    stand_in_->pass();
  }
}

void Stepper::add_batches(const std::function<void()>& when_known) {
  samples_ = 0;
  outputs_.clear();
  forward();
  std::int64_t batches = 1;
  for (; batches < options_.accumulate && feed_.position().sample != 0; ++batches) {
    policy_.backward(/*is_last=*/false);
    fetch_batch();
    forward();
  }
  catch_up_on_passes(batches);
  state_.position = feed_.position();
  state_.stream_state = feed_.stream_state();
  state_.has_ended_pass = !options_.steps_per_epoch && state_.position.sample == 0;
  when_known();
  policy_.backward(/*is_last=*/true);
  heap_.follow();
}

bool Stepper::ends_epoch() const {
  return options_.steps_per_epoch ? state_.step_in_epoch + 1 >= *options_.steps_per_epoch
                                  : state_.has_ended_pass;
}

}  // namespace stoker

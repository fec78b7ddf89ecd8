// The ways to synchronize in which every rank runs the loop.
#include <algorithm>
#include <utility>

#include "data/plan.h"
#include "group/exchange.h"
#include "group/mixing.h"
#include "train/synchronizer.h"

namespace stoker {
namespace {

/// What one rank says of a step.
struct Ballot {
  double samples = 0;
  double seconds = 0;
  bool has_had_batch = false;
  bool ends_epoch = false;
  StepPolicy::Losses losses = {};
};

/// What all have said.
struct Result {
  std::vector<double> samples;
  Ballot total;

  int first_with_samples() const {
    return static_cast<int>(std::ranges::find_if(samples, [](double one) { return one > 0; }) -
                            samples.begin());
  }
};

Result vote(Group& group, const Ballot& own) {
  const auto rows =
      gather_numbers(group, {own.samples, own.seconds, own.has_had_batch ? 1.0 : 0.0,
                             own.ends_epoch ? 1.0 : 0.0, own.losses.count, own.losses.bad_value});
  Result result{{}, {.seconds = rows[0][1], .ends_epoch = true}};
  Ballot& total = result.total;
  for (const std::vector<double>& row : rows) {
    result.samples.push_back(row[0]);
    total.samples += row[0];
    total.has_had_batch |= row[2] > 0;
    total.ends_epoch &= row[3] > 0;
    total.losses = {total.losses.count + row[4], total.losses.bad_value + row[5]};
  }
  return result;
}

Result vote_on_step(Group& group, const LoopState& state, const Stepper& stepper,
                    const StepPolicy::Losses& losses = {}) {
  Result result = vote(group, {static_cast<double>(stepper.samples()), state.times.total(),
                               stepper.has_had_batch(), stepper.ends_epoch(), losses});
  if (!result.total.has_had_batch) {
    throw_no_batch(stepper.flow(), state.epoch);
  }
  return result;
}

class Lone final : public Synchronizer {
 public:
  explicit Lone(LoopState& state) : state_(state) {}

  bool compute(Stepper& stepper) override {
    stepper.add_batches();
    state_.seconds = state_.times.total();
    return stepper.ends_epoch();
  }
  std::int64_t conclude(Stepper& stepper) override { return stepper.samples(); }

 private:
  LoopState& state_;
};

class Reducing final : public Synchronizer {
 public:
  Reducing(TrainerState& trainer, const Team& team)
      : learner_(trainer.learner),
        state_(trainer.loop),
        group_(team.group()),
        accumulate_(trainer.options.accumulate) {}

  bool compute(Stepper& stepper) override {
    if (state_.usual_count == 0) {  // Rank-local flows may differ in their batches.
      const auto own = static_cast<double>(stepper.flow().plan().batch_size * accumulate_);
      state_.usual_count = gather_numbers(group_, {own})[0][0];
    }
    stepper.add_batches();
    const Result result = vote_on_step(group_, state_, stepper, stepper.policy().reduce());
    stepper.policy().agree(result.total.losses);
    if (result.total.samples > 0) {
      learner_.share_buffers(group_, result.samples[group_.rank()] / result.total.samples,
                             result.first_with_samples());
    }
    state_.seconds = result.total.seconds;
    samples_ = static_cast<std::int64_t>(result.total.samples);
    return result.total.ends_epoch;
  }
  std::int64_t conclude(Stepper& /*stepper*/) override { return samples_; }

 private:
  Learner& learner_;
  LoopState& state_;
  Group& group_;
  std::int64_t accumulate_;
  std::int64_t samples_ = 0;
};

class Averaging final : public Synchronizer {
 public:
  Averaging(TrainerState& trainer, const Team& team) : trainer_(trainer), team_(team) {}

  bool compute(Stepper& stepper) override {
    if (std::exchange(is_meeting_, false)) {
      start_ = copy_of(trainer_.learner.weights());
    }
    stepper.add_batches();
    samples_ += stepper.samples();
    if (!team_.has_own_positions()) {
      return stepper.ends_epoch();
    }
    // Only streams of unknown length make the ranks wait for each other at every step.
    const std::int64_t steps = trainer_.progress.steps_per_epoch;
    return steps > 0 ? trainer_.loop.step_in_epoch + 1 >= steps
                     : vote_on_step(team_.group(), trainer_.loop, stepper).total.ends_epoch;
  }

  std::int64_t conclude(Stepper& /*stepper*/) override {
    const Progress& progress = trainer_.progress;
    is_meeting_ = progress.step % team_.averaging_interval() == 0 || progress.epoch_done ||
                  progress.finished();
    if (!is_meeting_) {
      return 0;
    }
    const Result result = vote(team_.group(), {static_cast<double>(std::exchange(samples_, 0)),
                                               trainer_.loop.times.total()});
    trainer_.loop.seconds = result.total.seconds;
    if (result.total.samples > 0) {
      Learner& learner = trainer_.learner;
      learner.load_weights(
          average_weights(team_.group(), learner.weights(), start_, result.samples));
    }
    return static_cast<std::int64_t>(result.total.samples);
  }

  bool is_meeting() const override { return is_meeting_; }

 private:
  TrainerState& trainer_;
  const Team& team_;
  bool is_meeting_ = true;
  /// The weights at the last meeting, and this rank's samples since.
  Weights start_;
  std::int64_t samples_ = 0;
};

}  // namespace

std::unique_ptr<Synchronizer> make_lockstep(TrainerState& trainer, const Team& team) {
  if (team.reduces()) {
    return std::make_unique<Reducing>(trainer, team);
  }
  if (team.averaging_interval() > 0) {
    return std::make_unique<Averaging>(trainer, team);
  }
  return std::make_unique<Lone>(trainer.loop);
}

}  // namespace stoker

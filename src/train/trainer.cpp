// Setting a run up and resuming it. The steps are in loop.cpp.
#include "stoker/train/trainer.h"

#include <optional>
#include <utility>

#include "base/text.h"
#include "data/plan.h"
#include "stoker/base/error.h"
#include "stoker/train/callbacks.h"
#include "train/inspect.h"
#include "train/loop.h"
#include "train/resume.h"
#include "train/stop_signals.h"

namespace stoker {
namespace {

void check_setup(const DataFlow& flow, const TrainerOptions& options) {
  if (!flow.plan().batched()) {
    throw UsageError("Trainer: the flow must be batched");
  }
  if (flow.plan().sharded) {
    throw UsageError("Trainer: the flow is sharded already, which is the Trainer's own job");
  }
  if (flow.has_size() && flow.size() == 0) {
    throw DataError("Trainer: the flow gives no batch from its ", flow.plan().describe_size());
  }
  if (options.log_every < 1 || options.steps_per_epoch.value_or(1) < 1) {
    throw UsageError("Trainer: log_every and steps_per_epoch must be at least 1");
  }
  if (!options.run_dir.empty()) {
    check_local(options.run_dir);
  }
}

Progress limits_of(const FitOptions& options, const TrainerState& trainer) {
  if (options.epochs.value_or(1) < 1 || options.steps.value_or(1) < 1 ||
      !(options.minutes.value_or(1) > 0)) {
    throw UsageError("fit: epochs and steps must be at least 1, and minutes above 0");
  }
  const bool has_other_limit = options.steps || options.minutes;
  if (trainer.flow.plan().is_endless && !trainer.options.steps_per_epoch && !has_other_limit) {
    throw UsageError("fit: the flow has no end; give the Trainer steps_per_epoch, or fit steps or ",
                     "minutes");
  }
  return {.epochs = options.epochs.value_or(has_other_limit ? 0 : 1),
          .steps = options.steps.value_or(0),
          .minutes = options.minutes.value_or(0)};
}

void add_default_callbacks(CallbackList& callbacks) {
  if (callbacks.find<Checkpoint>() == nullptr) {
    callbacks.add(std::make_shared<Checkpoint>());
  }
  if (callbacks.find<Inspect>() == nullptr && callbacks.find<LightInspection>() == nullptr) {
    callbacks.add(std::make_shared<LightInspection>());
  }
}

void restore(TrainerState& trainer, Snapshot& snapshot) {
  const fs::path& folder = trainer.options.run_dir;
  with_place(folder.string(), [&] { restore_learner(trainer.learner, snapshot); });
  retire_outdated_best(folder, snapshot, trainer.identity);
  trainer.callbacks.load_states(snapshot.callback_states);
  LoopState& loop = trainer.loop = snapshot.loop;
  Plan plan = trainer.flow.plan();
  plan.batch_size = loop.batch_size > 0 ? loop.batch_size : plan.batch_size;
  const std::optional<std::int64_t> size = plan.source_size();
  if (size && loop.position.sample > 0 && !plan.step_at(loop.position.sample, *size)) {
    loop.position = {loop.position.epoch + 1, 0};  // Forced onto a shorter flow.
    if (!trainer.options.steps_per_epoch) {
      ++loop.epoch;
      loop.this_epoch = {};
    }
  }
}

/// Loads the run folder's checkpoint, if it has one, and returns it without its arrays.
std::optional<Snapshot> resume(TrainerState& trainer, const std::string& finished_length) {
  // Taken once, since training changes the hyper-parameters.
  const bool is_first_fit = trainer.identity.facts.empty();
  trainer.identity = with_callbacks(
      is_first_fit ? identify(trainer.learner, trainer.flow, trainer.options) : trainer.identity,
      trainer.callbacks);
  TrainerOptions options = trainer.options;
  options.resume =
      is_first_fit || options.resume == Resume::force ? options.resume : Resume::automatic;
  std::optional<Snapshot> snapshot = find_resume_point(options, trainer.identity);
  if (!snapshot) {
    // What is here is from an attempt that ended before its first checkpoint.
    remove_quietly(best_weights(options.run_dir));
    return snapshot;
  }
  // What the program has changed since its last fit finished, such as the rate, stands. But if a
  // later fit has saved, then this is a repetition, and the checkpoint has those changes already.
  if (snapshot->length != finished_length || snapshot->loop.step != trainer.loop.step) {
    restore(trainer, *snapshot);
  }
  snapshot->weights = snapshot->optimizer_state = snapshot->average = {};
  return snapshot;
}

std::string resuming(const TrainerState& trainer, const Snapshot& snapshot) {
  const Progress& progress = trainer.progress;
  return concat("Resuming ", trainer.options.run_dir.string(), " from step ",
                format_count(progress.step), ", in epoch ", progress.epoch + 1,
                progress.epochs > 0 ? concat(" of ", progress.epochs) : "",
                snapshot.length == describe_length(progress)
                    ? "."
                    : concat(". It was planned for ", snapshot.length,
                             "; schedules now follow the new length."));
}

}  // namespace

struct Trainer::State : TrainerState {};

Trainer::Trainer(Learner& learner, DataFlow flow, TrainerOptions options)
    : state_(std::make_unique<State>(State{{learner, std::move(flow), std::move(options)}})) {
  check_setup(state_->flow, state_->options);
  check_policy(learner, state_->options);
}
Trainer::Trainer(Trainer&&) noexcept = default;
Trainer& Trainer::operator=(Trainer&&) noexcept = default;
Trainer::~Trainer() = default;

Trainer& Trainer::add(std::shared_ptr<Callback> callback) {
  state_->callbacks.add(std::move(callback));
  return *this;
}

Trainer& Trainer::add_sink(std::shared_ptr<Sink> sink) {
  if (!sink) {
    throw UsageError("Trainer: a sink is null");
  }
  state_->sinks.push_back(std::move(sink));
  return *this;
}

History Trainer::fit(const FitOptions& options) {
  State& trainer = *state_;
  const fs::path& folder = trainer.options.run_dir;
  Progress& progress = trainer.progress = limits_of(options, trainer);
  Journal journal(folder, trainer.options.quiet);
  const auto signals = trainer.options.handle_signals
                           ? std::make_unique<StopSignals>(trainer.options.quiet)
                           : nullptr;
  trainer.learner.discard();
  const std::string finished_length = std::exchange(trainer.finished_length, {});
  std::optional<Snapshot> snapshot;
  if (!folder.empty()) {
    add_default_callbacks(trainer.callbacks);
    snapshot = resume(trainer, finished_length);
  }
  if (trainer.loop.step == 0 || trainer.callbacks.find<Ema>() == nullptr) {
    trainer.learner.load_average({});  // It may be left from another run.
  }
  trainer.loop.finished_early &= trainer.options.resume != Resume::force;

  Hub hub(folder, trainer.sinks);
  hub.rewind(snapshot ? snapshot->final_log_mark.value_or(snapshot->log_mark) : 0,
             trainer.loop.step);
  Loop loop(trainer, journal, hub);
  const bool was_cut_at_the_end =
      snapshot && !snapshot->final_log_mark && snapshot->length == describe_length(progress);
  if (progress.finished()) {
    journal.announce(concat(
        "This run has already finished, after ", progress.epoch, " epochs and ",
        format_count(progress.step), " steps.",
        progress.finished_early ? " It was ended early; to go on, set resume to 'force'." : ""));
  } else if (snapshot) {
    journal.announce(resuming(trainer, *snapshot));
  }
  if (!progress.finished() || was_cut_at_the_end) {
    loop.run();
  }
  trainer.finished_length = progress.finished() ? describe_length(progress) : "";
  return loop.history();
}

const Progress& Trainer::progress() const { return state_->progress; }

}  // namespace stoker

#include "stoker/train/trainer.h"

#include <cmath>
#include <optional>

#include "base/host.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "data/plan.h"
#include "stoker/base/error.h"
#include "stoker/train/callbacks.h"
#include "train/checkpoints.h"
#include "train/journal.h"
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
  if (options.log_every < 1) {
    throw UsageError("Trainer: log_every must be at least 1, not ", options.log_every);
  }
  if (!options.run_dir.empty()) {
    check_local(options.run_dir);
  }
}

}  // namespace

class Trainer::Loop final : public Run {
 public:
  Loop(Learner& learner, DataFlow flow, TrainerOptions options)
      : learner_(learner), flow_(std::move(flow)), options_(std::move(options)) {
    check_setup(flow_, options_);
  }

  void add(std::shared_ptr<Callback> callback) { callbacks_.add(std::move(callback)); }

  History fit(const FitOptions& options) {
    if (options.epochs < 1) {
      throw UsageError("fit: epochs must be at least 1, not ", options.epochs);
    }
    Journal journal(options_.run_dir, options_.quiet);
    journal_ = &journal;
    const auto signals =
        options_.handle_signals ? std::make_unique<StopSignals>(options_.quiet) : nullptr;
    progress_ = {.steps_per_epoch = flow_.has_size() ? flow_.size() : 0, .epochs = options.epochs};
    prepare();
    if (progress_.finished()) {
      announce(concat("This run has already finished, after ", state_.position.epoch,
                      " epochs and ", format_count(state_.step), " steps."));
      return history_;
    }
    callbacks_.call(&Callback::before_run, *this);
    train();
    callbacks_.call(&Callback::after_run, *this);
    return history_;
  }

  Learner& learner() override { return learner_; }
  const DataFlow& flow() const override { return flow_; }
  const Progress& progress() const override { return progress_; }
  const fs::path& folder() const override { return options_.run_dir; }
  const StepOutputs& outputs() const override { return outputs_; }
  const History& history() const override { return history_; }
  const Metrics& logged() const override { return logged_; }
  void announce(const std::string& message) override { journal_->announce(message); }
  void request_checkpoint() override { checkpoint_requested_ = true; }
  void request_stop() override { stop_requested_ = true; }

  void log(const std::string& name, double value) override {
    if (is_reserved_name(name)) {
      throw UsageError("'", name, "' cannot be the name of an output or a logged value");
    }
    logged_[name] = value;
  }

 private:
  struct UnreadStep {
    std::int64_t step;
    std::int64_t samples;
    StepOutputs outputs;
  };

  void prepare() {
    learner_.discard();
    unread_.clear();
    logged_.clear();
    stop_requested_ = checkpoint_requested_ = false;
    if (!folder().empty()) {
      if (callbacks_.find<Checkpoint>() == nullptr) {
        add(std::make_shared<Checkpoint>());
      }
      resume();
    }
    update_progress(state_.position.epoch);
  }

  /// `epoch` may be the one that the position has just left.
  void update_progress(std::int64_t epoch) {
    progress_.step = state_.step;
    progress_.epoch = epoch;
    progress_.epoch_done = state_.position.epoch != epoch;
    progress_.step_in_epoch = progress_.epoch_done
                                  ? progress_.step_in_epoch + 1
                                  : state_.position.sample / flow_.plan().batch_size;
  }

  void resume() {
    // Taken once, since training changes the hyper-parameters.
    const bool is_first_fit = identity_.facts.empty();
    identity_ = with_callbacks(is_first_fit ? identify(learner_, flow_) : identity_, callbacks_);
    TrainerOptions options = options_;
    options.resume =
        is_first_fit || options.resume == Resume::force ? options.resume : Resume::automatic;
    const std::optional<Snapshot> snapshot = find_resume_point(options, identity_);
    if (!snapshot) {
      // What is here is from an attempt that ended before its first checkpoint.
      remove_quietly(best_weights(folder()));
      history_ = journal_->rewind(0);
      return;
    }
    with_place(folder().string(), [&] { restore_learner(learner_, *snapshot); });
    callbacks_.load_states(snapshot->callback_states);
    state_ = snapshot->loop;
    const std::optional<std::int64_t> size = flow_.plan().source_size();
    if (size && state_.position.sample > 0 &&
        !flow_.plan().step_at(state_.position.sample, *size)) {
      state_.position = {state_.position.epoch + 1, 0};  // Forced onto a shorter flow.
      state_.epoch = {};
    }
    history_ = journal_->rewind(snapshot->metrics_size);
    if (state_.position.epoch < progress_.epochs) {
      announce(concat("Resuming ", folder().string(), " from step ", format_count(state_.step),
                      ", in epoch ", state_.position.epoch + 1, " of ", progress_.epochs,
                      snapshot->epochs == progress_.epochs
                          ? "."
                          : concat(". It was planned for ", snapshot->epochs,
                                   "; schedules now follow the new length.")));
    }
  }

  void train() {
    Reader reader = flow_.read({.start = state_.position, .end_epoch = progress_.epochs});
    const std::int64_t first_step = state_.step;
    std::int64_t saved_step = first_step;
    clock_.lap();
    start_timing_epoch();
    while (!progress_.finished() && wait_for_batch(reader)) {
      advance(reader);
      if (std::exchange(checkpoint_requested_, false)) {
        save();
        saved_step = state_.step;
      }
    }
    if (state_.step != saved_step) {
      save();
    }
    if (!progress_.finished()) {
      announce(concat("Stopped at step ", format_count(state_.step),
                      folder().empty() || state_.step == first_step ? "." : ", and saved."));
    }
  }

  /// Returns false if the run should stop. A stop comes first even if the batch has failed, since
  /// the signal that asks for it may have ended the worker processes too.
  bool wait_for_batch(Reader& reader) const {
    while (!should_stop() && !reader.wait(poll_interval)) {
      check_interrupt();
    }
    return !should_stop();
  }

  /// Takes one step, with the start or end of the epoch if it lies there. So a checkpoint never
  /// falls between an epoch's last step and its end.
  void advance(Reader& reader) {
    update_progress(state_.position.epoch);
    // Before the hooks, so that their draws repeat after a resume too.
    learner_.seed(Random({flow_.plan().seed, RandomUse::step, 0, state_.step}).bits());
    if (state_.position.sample == 0) {
      callbacks_.call(&Callback::before_epoch, *this);
    }
    const std::optional<Batch> batch = reader.next();
    if (!batch) {
      throw DataError("Trainer: the stream gives no batch in epoch ", progress_.epoch);
    }
    callbacks_.call(&Callback::before_step, *this);
    take_step(*batch);
    state_.position = reader.position();
    update_progress(progress_.epoch);
    callbacks_.call(&Callback::after_step, *this);
    log_step();
    if (progress_.epoch_done) {
      reader.next();  // The mark at the epoch's end.
      end_epoch();
    }
  }

  void take_step(const Batch& batch) {
    outputs_.clear();
    if (batch.count() > 0) {  // All its samples may have been dropped.
      outputs_ = learner_.backward(batch, 1.0);
      learner_.apply();
    }
    unread_.push_back({++state_.step, batch.count(), outputs_});
    // Read before the callbacks, which may set the next step's rate.
    if (state_.step % options_.log_every == 0) {
      if (const Hyperparameters values = learner_.hyperparameters(); values.contains("lr")) {
        log("lr", values.at("lr").at(0));
      }
    }
  }

  /// Fetches the outputs of the last steps, which on a GPU waits for them.
  void read_outputs() {
    for (const UnreadStep& unread : std::exchange(unread_, {})) {
      for (const auto& [name, read] : unread.outputs) {
        const double value = read();
        if (name == "loss" && !std::isfinite(value)) {
          throw TrainingError("the loss of step ", unread.step, " is ", value,
                              "; no checkpoint was saved from there on. Try a lower learning rate");
        }
        state_.recent.add(name, value, unread.samples);
        state_.epoch.add(name, value, unread.samples);
      }
    }
  }

  void log_step() {
    if (state_.step % options_.log_every == 0) {
      read_outputs();
      shown_ = std::exchange(state_.recent, {}).means();
      for (const auto& [name, mean] : shown_) {
        log(name, mean);
      }
    }
    write_record();
    if (journal_->progress_due(progress_)) {
      journal_->show_progress(progress_, shown_);
    }
  }

  void end_epoch() {
    read_outputs();
    const std::string data_advice = advice_on_data();
    for (const auto& [name, mean] : std::exchange(state_.epoch, {}).means()) {
      log("train/" + name, mean);
    }
    callbacks_.call(&Callback::after_epoch, *this);
    announce(concat("Epoch ", progress_.epoch + 1, "/", progress_.epochs, "  ",
                    format_metrics(logged_), "  (", format_duration(epoch_clock_.seconds()), ")",
                    data_advice));
    write_record();
    start_timing_epoch();
  }

  void start_timing_epoch() {
    epoch_clock_.lap();
    waited_before_epoch_ = flow_.stats().seconds_waited;
  }

  std::string advice_on_data() const {
    const FlowStats stats = flow_.stats();
    const double waited = stats.seconds_waited - waited_before_epoch_;
    const double share = waited / epoch_clock_.seconds();
    if (waited < 1 || share < 0.1) {
      return {};
    }
    return concat("\n  The model waited for data ", format_fixed(100 * share, 0),
                  "% of the time. The slowest stage is: ", stats.slowest().name);
  }

  void write_record() {
    state_.seconds += clock_.lap();
    if (!logged_.empty()) {
      history_.records.push_back(
          {state_.step, progress_.epoch, state_.seconds, std::exchange(logged_, {})});
      journal_->record(history_.records.back());
    }
  }

  bool should_stop() const {
    return stop_requested_ || options_.stop.stop_requested() ||
           (options_.handle_signals && StopSignals::received());
  }

  void save() {
    read_outputs();
    if (!folder().empty()) {
      save_checkpoint(
          folder(),
          {learner_.weights(), learner_.optimizer_state(), learner_.hyperparameters(), identity_,
           state_, progress_.epochs, callbacks_.states(), journal_->commit()},
          callbacks_.find<Checkpoint>()->keep());
      journal_->note_checkpoint();
    }
  }

  Learner& learner_;
  DataFlow flow_;
  TrainerOptions options_;
  CallbackList callbacks_;
  Identity identity_;
  LoopState state_;
  History history_;

  // These last for one `fit`.
  Journal* journal_ = nullptr;
  Progress progress_;
  StepOutputs outputs_;
  std::vector<UnreadStep> unread_;
  Metrics logged_;
  Metrics shown_;
  bool checkpoint_requested_ = false;
  bool stop_requested_ = false;
  Stopwatch clock_;
  Stopwatch epoch_clock_;
  double waited_before_epoch_ = 0;
};

Trainer::Trainer(Learner& learner, DataFlow flow, TrainerOptions options)
    : loop_(std::make_unique<Loop>(learner, std::move(flow), std::move(options))) {}
Trainer::Trainer(Trainer&&) noexcept = default;
Trainer& Trainer::operator=(Trainer&&) noexcept = default;
Trainer::~Trainer() = default;

Trainer& Trainer::add(std::shared_ptr<Callback> callback) {
  loop_->add(std::move(callback));
  return *this;
}

History Trainer::fit(const FitOptions& options) { return loop_->fit(options); }

const Progress& Trainer::progress() const { return loop_->progress(); }

}  // namespace stoker

#include "train/loop.h"

#include <iomanip>
#include <utility>

#include "base/host.h"
#include "base/text.h"
#include "data/plan.h"
#include "stoker/base/error.h"
#include "stoker/base/warning.h"
#include "stoker/train/callbacks.h"
#include "train/checkpoints.h"
#include "train/pictures.h"
#include "train/stop_signals.h"

namespace stoker {
namespace {

constexpr double seconds_between_pages = 30;

std::int64_t divide_up(std::int64_t dividend, std::int64_t divisor) {
  return (dividend + divisor - 1) / divisor;
}

std::optional<std::int64_t> end_pass(const TrainerState& trainer) {
  if (trainer.options.steps_per_epoch || trainer.progress.epochs == 0) {
    return std::nullopt;
  }
  return trainer.loop.position.epoch + trainer.progress.epochs - trainer.loop.epoch;
}

}  // namespace

std::string describe_length(const Progress& progress) {
  std::vector<std::string> parts;
  const auto add = [&](double limit, const char* unit) {
    if (limit > 0) {
      parts.push_back(concat(std::setprecision(12), limit, " ", unit, limit == 1 ? "" : "s"));
    }
  };
  add(static_cast<double>(progress.epochs), "epoch");
  add(static_cast<double>(progress.steps), "step");
  add(progress.minutes, "minute");
  return join(parts, " or ");
}

Loop::Loop(TrainerState& trainer, Journal& journal, Hub& hub)
    : trainer_(trainer),
      journal_(journal),
      hub_(hub),
      recorder_(hub, state_, learner_.has_own_update()),
      values_(learner_, trainer.callbacks.all<Variable>(), trainer.flow, state_),
      feed_(trainer.flow, state_.batch_size, state_.position, end_pass(trainer)) {
  if (!options_.steps_per_epoch) {  // A resume by force may have changed the size of a step.
    state_.step_in_epoch =
        divide_up(state_.position.sample, feed_.flow().plan().batch_size * options_.accumulate);
  }
  locate();
}

void Loop::locate() {
  progress_.step = state_.step;
  progress_.epoch = state_.epoch;
  progress_.step_in_epoch = state_.step_in_epoch;
  progress_.epoch_done = false;
  progress_.seconds = state_.seconds;
  progress_.finished_early = state_.finished_early;
  const DataFlow& batches = feed_.flow();
  progress_.steps_per_epoch = options_.steps_per_epoch.value_or(
      batches.has_size() ? divide_up(batches.size(), options_.accumulate) : 0);
}

void Loop::run() {
  introduce();
  call(&Callback::before_run);
  train();
  call(&Callback::after_run);
  recorder_.close(progress_, /*with_means=*/false);
  recorder_.catch_up();
  write_page();
  if (progress_.finished() && !folder().empty()) {
    note_finish(folder(), hub_.commit());
  }
}

void Loop::introduce() {
  const std::string table = learner_.parameters().empty() ? "" : parameter_table(learner_);
  const std::string totals = table.substr(table.rfind('\n') + 1);
  if (state_.step == 0 && !table.empty()) {
    journal_.note("The model has these parameters:\n" + table.substr(0, table.rfind('\n')));
    announce(concat("Training ", totals, ", for ", describe_length(progress_), "."));
  }
  if (!folder().empty()) {
    std::map<std::string, std::string> facts = {{"Data", flow().plan().describe_size()},
                                                {"Flow", flow().describe()},
                                                {"Model", totals},
                                                {"Optimizer", learner_.optimizer_name()},
                                                {"Step", describe_policy(learner_, options_)},
                                                {"Length", describe_length(progress_)}};
    std::erase_if(facts, [](const auto& fact) { return fact.second.empty(); });
    hub_.show_facts(facts);
  }
}

void Loop::train() {
  while (!progress_.finished() && wait_for_batch()) {
    advance();
    if (std::exchange(checkpoint_requested_, false)) {
      save();
    }
  }
  save();
  if (!progress_.finished()) {
    announce(concat("Stopped at step ", format_count(state_.step),
                    folder().empty() || state_.step == first_step_ ? "." : ", and saved."));
  }
  if (state_.step > first_step_) {
    announce(monitor_.sum_up_run());
  }
}

bool Loop::should_stop() const {
  return stop_requested_ || options_.stop.stop_requested() ||
         (options_.handle_signals && StopSignals::received());
}

// A stop comes first even if the batch has failed, since the signal that asks for it may have ended
// the worker processes too.
bool Loop::wait_for_batch() {
  monitor_.enter(Phase::data);
  while (!should_stop() && !feed_.is_ready()) {
    check_interrupt();
  }
  monitor_.enter(Phase::other);
  return !should_stop();
}

// One step, with the start or end of the epoch if it lies there. So a checkpoint never falls
// between an epoch's last step and its end.
void Loop::advance() {
  locate();
  // Before the hooks, so that their draws repeat after a resume too.
  learner_.seed(Random({flow().plan().seed, RandomUse::step, 0, state_.step}).bits());
  if (state_.step_in_epoch == 0) {
    start_epoch();
  }
  fetch_batch();
  if (state_.step == first_step_ && !batch_.fields().empty()) {
    hub_.show_inputs(batch_, flow().classes());
  }
  call(&Callback::before_step);
  take_step();
  call(&Callback::after_step);
  log_step();
  if (progress_.epoch_done) {
    end_epoch();
  }
}

void Loop::start_epoch() {
  call(&Callback::before_epoch);
  state_.batch_size = state_.next_batch_size;
  feed_.set_batch_size(state_.batch_size);
  locate();
}

void Loop::fetch_batch() {
  batch_ = {};  // First, so that its memory can serve another.
  if (feed_.position().sample == 0) {
    learner_.start_pass(/*training=*/true);
  }
  monitor_.enter(Phase::data);
  batch_ = feed_.next();
}

void Loop::take_step() {
  std::int64_t samples = 0;
  outputs_.clear();
  for (std::int64_t batches = 1;; ++batches) {
    monitor_.enter(Phase::step);
    if (batch_.count() > 0) {  // All its samples may have been dropped.
      outputs_ = policy_.add(batch_);
      samples += batch_.count();
    }
    if (batches == options_.accumulate || feed_.position().sample == 0) {
      break;
    }
    fetch_batch();
  }
  count_step();
  if (policy_.settle()) {
    call(&Callback::after_backward);
    monitor_.enter(Phase::step);
    policy_.apply();
  }
  for (BatchOutputs& outputs : policy_.take_outputs()) {
    recorder_.add(state_.step, std::move(outputs));
  }
  monitor_.count_step(samples);
  // Read before the callbacks, which may set the next step's values.
  if (state_.step % options_.log_every == 0) {
    step_values_ = values_.to_log();
    step_values_.merge(policy_.to_log());
  }
}

void Loop::count_step() {
  state_.position = feed_.position();
  progress_.step = ++state_.step;
  progress_.step_in_epoch = ++state_.step_in_epoch;
  progress_.seconds = state_.seconds = state_.times.total();
  progress_.epoch_done = options_.steps_per_epoch
                             ? state_.step_in_epoch >= *options_.steps_per_epoch
                             : state_.position.sample == 0;
  if (progress_.epoch_done) {
    ++state_.epoch;
    state_.step_in_epoch = 0;
  }
}

void Loop::log_step() {
  const bool is_due = state_.step % options_.log_every == 0;
  if (is_due) {
    add_to_record(step_values_);
  }
  if (!progress_.epoch_done && ((is_due && monitor_.has_news()) || progress_.finished())) {
    add_to_record(monitor_.figures(learner_, progress_));
    if (progress_.finished() || monitor_.has_early_advice()) {
      advise();
    }
  }
  recorder_.close(progress_, /*with_means=*/is_due);
  if (journal_.progress_due(progress_)) {
    journal_.show_progress(progress_, recorder_.latest_means());
  }
}

void Loop::end_epoch() {
  monitor_.enter(Phase::step);  // On a GPU, this waits for the last steps.
  recorder_.catch_up();
  for (const auto& [name, value] : std::exchange(state_.this_epoch, {}).results()) {
    log("train/" + name, value);
  }
  call(&Callback::after_epoch);
  Metrics shown = logged();
  if (state_.skipped_steps > 0) {
    shown["skipped_steps"] = static_cast<double>(state_.skipped_steps);
  }
  announce(concat(epoch_title(progress_), "  ", format_metrics(shown), "  (",
                  monitor_.sum_up_epoch(progress_), ")"));
  add_to_record(monitor_.figures(learner_, progress_));
  advise();
  recorder_.close(progress_, /*with_means=*/false);
}

void Loop::add_to_record(const Metrics& values) {
  recorder_.record().values.insert(values.begin(), values.end());
}

void Loop::advise() {
  if (const std::string advice = monitor_.advice(feed_.flow()); !advice.empty()) {
    announce(advice);
    log_text("advice", advice);
  }
}

const History& Loop::history() const {
  if (!folder().empty()) {
    return hub_.history();
  }
  const std::vector<LogRecord>& records = hub_.history().records;
  for (; kept_records_ < records.size(); ++kept_records_) {
    trainer_.history.records.push_back(records[kept_records_]);
  }
  return trainer_.history;
}

void Loop::log(const std::string& name, double value) {
  check_record({.values = {{name, value}}});
  recorder_.record().values[name] = value;
}

void Loop::log_histogram(const std::string& name, const Array& values) {
  recorder_.record().histograms[name] = Histogram::of(values);
}

void Loop::log_image(const std::string& name, const Array& pixels) {
  const Array picture = with_place(name, [&] { return as_picture(pixels); });
  check_record({.images = {{name, picture}}});
  recorder_.record().images[name] = picture;
}

void Loop::log_text(const std::string& name, const std::string& text) {
  recorder_.record().texts[name] = text;
}

void Loop::log_confusion(const std::string& name, const Confusion& confusion) {
  check_record({.confusions = {{name, confusion}}});
  recorder_.record().confusions[name] = {confusion.classes, confusion.counts.copy()};
}

void Loop::show_network(const std::vector<Layer>& layers) {
  hub_.show_network(state_.step, layers);
}

void Loop::save() {
  monitor_.enter(Phase::step);
  recorder_.catch_up();
  monitor_.enter(Phase::saving);
  if (!folder().empty() && state_.step != saved_step_) {
    const CallbackList& callbacks = trainer_.callbacks;
    const auto* keep_best = callbacks.find<KeepBest>();
    save_checkpoint(folder(),
                    {learner_.weights(), learner_.optimizer_state(), learner_.average(),
                     learner_.hyperparameters(), trainer_.identity, state_,
                     describe_length(progress_), callbacks.states(), hub_.commit()},
                    callbacks.find<Checkpoint>()->keep(),
                    keep_best == nullptr ? 0 : keep_best->best_step());
    journal_.note_checkpoint();
    saved_step_ = state_.step;
    if (!progress_.finished() && state_.times.total() >= next_page_seconds_) {
      write_page();
    }
  }
  monitor_.enter(Phase::other);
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

#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "report/hub.h"
#include "stoker/train/trainer.h"
#include "train/batch_feed.h"
#include "train/callback_list.h"
#include "train/journal.h"
#include "train/recorder.h"
#include "train/step_policy.h"
#include "train/values.h"

namespace stoker {

/// What a Trainer keeps from one `fit` to the next.
struct TrainerState {
  Learner& learner;
  DataFlow flow;
  TrainerOptions options;
  CallbackList callbacks = {};
  std::vector<std::shared_ptr<Sink>> sinks = {};
  Identity identity = {};
  LoopState loop = {};
  Progress progress = {};
  /// The length of the last `fit`, if that has finished and returned.
  std::string finished_length = {};
  /// Without a run folder to read it back from, all that has been logged.
  History history = {};
};

/// "90 epochs or 60 minutes"
std::string describe_length(const Progress& progress);

/// The steps of one `fit`, from where the state stands to a stop or the finish.
class Loop final : public Run {
 public:
  Loop(TrainerState& trainer, Journal& journal, Hub& hub);

  void run();

  Learner& learner() override { return learner_; }
  const DataFlow& flow() const override { return trainer_.flow; }
  const Progress& progress() const override { return progress_; }
  const fs::path& folder() const override { return options_.run_dir; }
  const Batch& batch() const override { return batch_; }
  const StepOutputs& outputs() const override { return outputs_; }
  const History& history() const override;

  void log(const std::string& name, double value) override;
  void log_histogram(const std::string& name, const Array& values) override;
  void log_image(const std::string& name, const Array& pixels) override;
  void log_text(const std::string& name, const std::string& text) override;
  void log_confusion(const std::string& name, const Confusion& confusion) override;
  const Metrics& logged() const override { return recorder_.record().values; }
  bool has_measured() const override { return trainer_.callbacks.have_measured(); }
  void announce(const std::string& message) override { journal_.announce(message); }
  void show_network(const std::vector<Layer>& layers) override;

  std::map<std::string, double> values() const override { return values_.all(); }
  void set_value(const std::string& name, double value) override { values_.set(name, value); }

  void request_checkpoint() override { checkpoint_requested_ = true; }
  void request_stop() override { stop_requested_ = true; }
  void request_finish() override { progress_.finished_early = state_.finished_early = true; }

 private:
  void call(void (Callback::*hook)(Run&)) { trainer_.callbacks.call(hook, *this, monitor_); }
  /// Makes the progress tell where the next step lies.
  void locate();
  void introduce();
  void train();
  bool should_stop() const;
  bool wait_for_batch();

  void advance();
  void start_epoch();
  void fetch_batch();
  void take_step();
  void count_step();
  void log_step();
  void end_epoch();
  void add_to_record(const Metrics& values);
  void advise();

  void save();
  void write_page();

  TrainerState& trainer_;
  Learner& learner_ = trainer_.learner;
  const TrainerOptions& options_ = trainer_.options;
  LoopState& state_ = trainer_.loop;
  Progress& progress_ = trainer_.progress;
  Journal& journal_;
  Hub& hub_;

  Monitor monitor_{state_.times};
  Recorder recorder_;
  Values values_;
  StepPolicy policy_{learner_, options_, state_};
  BatchFeed feed_;

  Batch batch_;
  StepOutputs outputs_;
  /// The values that a step is logged with, as they were for it.
  Metrics step_values_;
  std::int64_t first_step_ = state_.step;
  std::int64_t saved_step_ = state_.step;
  mutable std::size_t kept_records_ = 0;
  double next_page_seconds_ = 0;
  bool checkpoint_requested_ = false;
  bool stop_requested_ = false;
};

}  // namespace stoker

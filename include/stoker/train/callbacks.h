#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "stoker/train/callback.h"

namespace stoker {

/// The mean of each output over all samples of a batched flow's epoch 0.
Metrics evaluate(Learner& learner, const DataFlow& flow);

/// `flow`, with labels that mean what they do in `training`. Classes are matched by name, so a
/// missing class folder shifts nothing. Throws DataError if they cannot be matched.
DataFlow with_classes_of(const DataFlow& flow, const DataFlow& training);

struct ValidateOptions {
  /// The output "loss" is logged as "val/loss".
  std::string prefix = "val";
};

/// Evaluates a flow after each epoch, with its classes matched to the training flow's. A new run
/// first loads it once, to find bad samples early.
class Validate : public Callback {
 public:
  explicit Validate(DataFlow flow, ValidateOptions options = {});

  std::string name() const override { return "Validate"; }
  std::string settings() const override;
  bool measures() const override { return true; }
  void before_run(Run& run) override;
  void after_epoch(Run& run) override;

 private:
  DataFlow flow_;
  DataFlow matched_;
  ValidateOptions options_;
};

enum class Mode : std::uint8_t { min, max };

struct KeepBestOptions {
  /// Whether the lowest or the highest value is the best. It may be left out for a loss.
  std::optional<Mode> mode = {};
};

/// Saves the weights after each epoch in which a logged value is the best so far.
class KeepBest : public Callback {
 public:
  explicit KeepBest(std::string metric, const KeepBestOptions& options = {});

  std::string name() const override { return "KeepBest"; }
  std::string settings() const override;
  void before_run(Run& run) override;
  void after_epoch(Run& run) override;
  std::string state() const override;
  void load_state(const std::string& state) override;

 private:
  std::string metric_;
  Mode mode_;
  std::optional<double> best_;
};

/// Where KeepBest saves: checkpoints/best/model.safetensors.
std::filesystem::path best_weights(const std::filesystem::path& run_dir);
/// The weights of the newest checkpoint. Throws DataError if there is none.
std::filesystem::path last_weights(const std::filesystem::path& run_dir);

/// A value over the course of a run.
struct Curve {
  /// Tells this curve from others when a run is resumed.
  std::string description;
  std::function<double(const Progress&)> value;
};

struct CosineOptions {
  /// For this long the value first rises in a straight line.
  double warmup_epochs = 0;
  double final = 0;
};

/// Falls along half a cosine from `peak` to the final value at the end of the run.
Curve cosine(double peak, const CosineOptions& options = {});

/// Sets a hyper-parameter before each step. The curve gives the first parameter group's value, and
/// the other groups keep the ratios to it that they started with.
class Schedule : public Callback {
 public:
  Schedule(std::string hyperparameter, Curve curve);
  Schedule(std::string hyperparameter, std::function<double(const Progress&)> function);

  std::string name() const override { return "Schedule(" + hyperparameter_ + ")"; }
  std::string settings() const override { return curve_.description; }
  void before_run(Run& run) override;
  void before_step(Run& run) override;
  std::string state() const override;
  void load_state(const std::string& state) override;

 private:
  std::string hyperparameter_;
  Curve curve_;
  std::vector<double> ratios_;
};

/// A checkpoint is saved when any of these is due. 0 turns one off.
struct CheckpointOptions {
  std::int64_t every_steps = 0;
  std::int64_t every_epochs = 1;
  double every_minutes = 10;
  /// How many to keep. With two or more, a damaged one is not the end of the run.
  int keep = 2;
};

/// Chooses when to save. A Trainer with a run folder adds one with the default options if it is
/// given none, and always saves when it finishes or is stopped.
class Checkpoint : public Callback {
 public:
  explicit Checkpoint(const CheckpointOptions& options = {});

  std::string name() const override { return "Checkpoint"; }
  void before_run(Run& run) override;
  void after_step(Run& run) override;
  void after_epoch(Run& run) override;

  int keep() const { return options_.keep; }

 private:
  void request(Run& run);

  CheckpointOptions options_;
  std::chrono::steady_clock::time_point last_request_;
};

}  // namespace stoker

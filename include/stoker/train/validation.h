#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "stoker/train/callback.h"
#include "stoker/train/trigger.h"

namespace stoker {

/// Works out metrics that are no mean, such as perplexity or IoU, from the outputs' totals.
using Finish = std::function<Metrics(const Totals&)>;

/// A score of the whole set that no totals can give, such as AUROC or mAP. It is called on rank 0
/// alone, with the outputs of all ranks, in the flow's order.
class Metric {
 public:
  virtual ~Metric() = default;

  /// Before each evaluation.
  virtual void reset() = 0;
  /// The step's Raw outputs, for a batch or one rank's slice of it. They are its own to keep.
  virtual void update(const NamedArrays& outputs) = 0;
  virtual Metrics compute() = 0;
};

/// Scores all samples of a batched flow's epoch 0. It gives each scalar output's mean or sum; the
/// means over the classes of "precision", "recall", "f1" and "iou", if there is a sum "confusion"
/// of true x predicted classes; and what `finish` and `metrics` return. The model and the process
/// are left as they were, and the step's random numbers follow the flow's seed, so a result
/// repeats.
///
/// All ranks of `group` must call it. They share the work, and each gets the whole result.
Metrics evaluate(Learner& learner, const DataFlow& flow, const Finish& finish = {},
                 Group& group = *alone(), const std::vector<std::shared_ptr<Metric>>& metrics = {});

/// `flow`, with labels that mean what they do in `training`. Classes are matched by name, so a
/// missing class folder shifts nothing. Throws DataError if they cannot be matched.
DataFlow with_classes_of(const DataFlow& flow, const DataFlow& training);

struct ValidateOptions {
  /// The output "loss" is logged as "val/loss".
  std::string prefix = "val";
  /// See Intervals.
  std::int64_t every_steps = 0;
  std::optional<std::int64_t> every_epochs = {};
  double every_minutes = 0;
  Finish finish = {};
  std::vector<std::shared_ptr<Metric>> metrics = {};
};

/// Logs what `evaluate` gives, and the confusion matrix, with the flow's classes matched to the
/// training flow's. A new run first loads the flow once, to find bad samples early.
class Validate : public Callback {
 public:
  explicit Validate(DataFlow flow, ValidateOptions options = {});

  std::string name() const override { return "Validate"; }
  std::string settings() const override;
  bool measures() const override { return true; }
  void before_run(Run& run) override;
  void after_step(Run& run) override;
  void after_epoch(Run& run) override;

  const DataFlow& flow() const { return flow_; }
  const Trigger& trigger() const { return trigger_; }
  std::int64_t every_steps() const { return options_.every_steps; }

 private:
  /// Returns what it has logged.
  Metrics validate(Run& run) const;

  DataFlow flow_;
  DataFlow matched_;
  ValidateOptions options_;
  Trigger trigger_;
};

}  // namespace stoker

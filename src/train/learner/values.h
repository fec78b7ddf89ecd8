#pragma once

#include <map>
#include <string>
#include <vector>

#include "stoker/train/schedules.h"
#include "train/checkpoint/run_state.h"

namespace stoker {

inline constexpr std::string_view batch_size_name = "batch_size";

/// "lr" stands for "lr" and for "critic/lr".
bool stands_for(const std::string& name, const std::string& hyperparameter);

/// These throw UsageError.
void check_value_name(const std::string& name, const std::map<std::string, double>& values);
void check_finite(const std::string& name, double value);

/// What can be changed during a run, by name. See `Run::values`.
class Values {
 public:
  /// All of these must outlive it.
  Values(roles::Tuning& tuning, std::vector<Variable*> variables, const DataFlow& flow,
         LoopState& state);

  std::map<std::string, double> all() const;
  void set(const std::string& name, double value);
  /// Those worth logging: learning rates, variables, and whatever has been set.
  Metrics to_log() const;

 private:
  void set_batch_size(double size);
  void set_hyperparameters(const std::string& name, double value);

  roles::Tuning& tuning_;
  std::vector<Variable*> variables_;
  const DataFlow& flow_;
  LoopState& state_;
};

}  // namespace stoker

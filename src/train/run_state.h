#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "stoker/data/data_flow.h"
#include "stoker/train/learner.h"
#include "train/averages.h"

namespace stoker {

/// What must be the same for a program to be a continuation of a run.
struct Identity {
  /// Descriptions by subject: "the flow", "the weight 'fc.bias'" and so on.
  std::map<std::string, std::string> facts;
  /// Their values before the first step.
  Hyperparameters hyperparameters;
};

inline constexpr const char* data_subject = "the data";
inline constexpr const char* optimizer_subject = "the optimizer";

std::string describe_data(const DataFlow& flow);

Identity identify(const Learner& learner, const DataFlow& flow);

/// One phrase for each difference, up to a screenful.
std::vector<std::string> differences(const Identity& saved, const Identity& current);

/// The Trainer's own part of a run's state.
struct LoopState {
  std::int64_t step = 0;
  Position position;
  double seconds = 0;
  /// The outputs since they were last logged, and since the epoch began.
  Averages recent;
  Averages epoch;
};

/// All that a checkpoint holds.
struct Snapshot {
  NamedArrays weights;
  NamedArrays optimizer_state;
  Hyperparameters hyperparameters;
  Identity identity;
  LoopState loop;
  /// The length of the run as it was then planned.
  std::int64_t epochs = 0;
  std::map<std::string, std::string> callback_states;
  /// How much of metrics.jsonl had been written.
  std::uint64_t metrics_size = 0;
};

}  // namespace stoker

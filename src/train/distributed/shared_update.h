#pragma once

#include <cstdint>
#include <vector>

#include "train/learner/learner_roles.h"

namespace stoker {

/// Makes a learner's own update one update on all ranks, as DistributedDataParallel would: after
/// each of its backward passes, the gradients become their mean, weighted by the ranks' samples.
class SharedUpdate {
 public:
  SharedUpdate(const LearnerRoles& roles, Group& group);
  SharedUpdate(const SharedUpdate&) = delete;
  SharedUpdate& operator=(const SharedUpdate&) = delete;
  ~SharedUpdate();

  /// All ranks call these around each update, also those that have no samples and so do not run it.
  void begin(std::int64_t samples);
  /// Throws UsageError if the update has made the ranks' parameters differ.
  void end();

 private:
  /// Returns whether the ranks that have samples have made another backward pass.
  bool average_gradients(bool has_passed);
  void catch_up();
  void compare_parameters();

  const LearnerRoles& roles_;
  Group& group_;
  std::vector<double> samples_;
  std::uint64_t updates_ = 0;
};

}  // namespace stoker

#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "stoker/train/validation.h"
#include "train/loop/tally.h"

namespace stoker {

/// Adds up the outputs of an evaluation, without making a GPU wait after each batch.
class Scorer {
 public:
  void add(BatchOutputs batch);
  void read_all();
  /// Of all that the ranks have read.
  Totals totals(Group& group);

 private:
  void read_oldest();
  void add_array(const std::string& name, const Array& array);

  std::deque<BatchOutputs> unread_;
  Tally scalars_;
  Totals arrays_;
};

/// See `evaluate`.
Metrics metrics_of(const Totals& totals, const Finish& finish);

/// The sum "confusion", if there is one. Class names are left out unless they fit.
std::optional<Confusion> confusion_in(const Totals& totals, std::vector<std::string> classes);

}  // namespace stoker

#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "stoker/report/history.h"
#include "stoker/train/outputs.h"

namespace stoker {

/// The outputs of one batch, not yet fetched.
struct BatchOutputs {
  StepOutputs outputs;
  std::int64_t samples = 0;

  /// What this one of them was taken over. Throws UsageError if that is no count.
  double count_of(const std::string& name) const;
  bool is_ready() const;
};

/// Scalar outputs over many batches. A mean is weighted, so a short batch counts for what it holds.
struct Tally {
  struct Entry {
    double sum = 0;
    double count = 0;
    bool is_mean = true;
  };

  void add(const std::string& name, Reduction reduction, double value, double count);
  /// Without the means of nothing.
  Metrics results() const;

  std::map<std::string, Entry> entries;
};

}  // namespace stoker

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace stoker {

using Metrics = std::map<std::string, double>;

/// Values that were logged together: one line of `metrics.jsonl`.
struct LogRecord {
  /// How many steps had been taken.
  std::int64_t step = 0;
  /// The epoch that the last of them belongs to, from 0.
  std::int64_t epoch = 0;
  /// Training time so far, over all the processes that the run has taken.
  double seconds = 0;
  Metrics values;
};

/// All that a run has logged, in order.
struct History {
  std::vector<LogRecord> records;

  /// Every value logged under `name`.
  std::vector<double> values(const std::string& name) const;
  std::optional<double> last(const std::string& name) const;
};

}  // namespace stoker

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "stoker/base/array.h"
#include "stoker/report/histogram.h"

namespace stoker {

using Metrics = std::map<std::string, double>;

/// How often each class was taken for each other.
struct Confusion {
  /// A name for each class, or none, and then they go by their numbers.
  std::vector<std::string> classes;
  /// int64, with a row for each true class and a column for each predicted one.
  Array counts;
};

/// Values that were logged together.
struct LogRecord {
  /// How many steps had been taken.
  std::int64_t step = 0;
  /// The epoch that the last of them belongs to, from 0.
  std::int64_t epoch = 0;
  /// Training time so far, over all the processes that the run has taken.
  double seconds = 0;
  Metrics values = {};
  std::map<std::string, Histogram> histograms = {};
  /// uint8, height x width x 1 to 4 channels.
  std::map<std::string, Array> images = {};
  std::map<std::string, std::string> texts = {};
  std::map<std::string, Confusion> confusions = {};

  /// Whether it holds no value of any kind.
  bool empty() const;
};

/// The scalars that a run has logged, in order. Values of other kinds are in the run folder.
struct History {
  std::vector<LogRecord> records;

  /// Every value logged under `name`.
  std::vector<double> values(const std::string& name) const;
  std::optional<double> last(const std::string& name) const;
};

}  // namespace stoker

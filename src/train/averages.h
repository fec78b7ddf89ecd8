#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "stoker/report/history.h"

namespace stoker {

/// Means of named values, weighted by the samples behind each, so that a short batch counts for
/// what it holds.
struct Averages {
  void add(const std::string& name, double mean, std::int64_t samples) {
    sums[name] += mean * static_cast<double>(samples);
    counts[name] += samples;
  }

  Metrics means() const {
    Metrics result;
    for (const auto& [name, sum] : sums) {
      result[name] = sum / static_cast<double>(counts.at(name));
    }
    return result;
  }

  std::map<std::string, double> sums;
  std::map<std::string, std::int64_t> counts;
};

}  // namespace stoker

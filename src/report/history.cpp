#include "stoker/report/history.h"

#include <algorithm>

namespace stoker {

bool LogRecord::empty() const {
  return values.empty() && histograms.empty() && images.empty() && texts.empty() &&
         confusions.empty();
}

std::vector<double> History::values(const std::string& name) const {
  std::vector<double> found;
  for (const LogRecord& record : records) {
    if (const auto value = record.values.find(name); value != record.values.end()) {
      found.push_back(value->second);
    }
  }
  return found;
}

std::optional<double> History::last(const std::string& name) const {
  const auto found = std::find_if(records.rbegin(), records.rend(), [&](const LogRecord& record) {
    return record.values.contains(name);
  });
  return found == records.rend() ? std::nullopt : std::optional(found->values.at(name));
}

}  // namespace stoker

#include "stoker/report/history.h"

namespace stoker {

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
  for (auto record = records.rbegin(); record != records.rend(); ++record) {
    if (const auto value = record->values.find(name); value != record->values.end()) {
      return value->second;
    }
  }
  return std::nullopt;
}

}  // namespace stoker

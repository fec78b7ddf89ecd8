#include "formats/findings.h"

#include <utility>

#include "base/encoding/text.h"
#include "io/file.h"

namespace stoker {
namespace {

thread_local Findings* gathered_findings = nullptr;

}  // namespace

Gathering::Gathering(Findings* findings) : before_(std::exchange(gathered_findings, findings)) {}

Gathering::~Gathering() { gathered_findings = before_; }

void note_format(const std::string& name, const std::string& reason) {
  if (gathered_findings != nullptr) {
    gathered_findings->format = name;
    gathered_findings->reasons = {reason};
  }
}

void note_reason(std::string reason) {
  if (gathered_findings != nullptr) {
    gathered_findings->reasons.push_back(std::move(reason));
  }
}

void note_splits(const std::vector<std::string>& splits, const std::string& chosen) {
  if (gathered_findings != nullptr && splits.size() >= gathered_findings->splits.size()) {
    gathered_findings->splits = splits;
    gathered_findings->split = chosen;
  }
}

void note_passed_over(std::string what) {
  if (gathered_findings != nullptr) {
    gathered_findings->passed_over.push_back(std::move(what));
  }
}

void note_other_files(const std::vector<std::string>& names) {
  if (gathered_findings == nullptr) {
    return;
  }
  for (const std::string& name : names) {
    auto& files = gathered_findings->other_files[lower_case(fs::path(name).extension().string())];
    files.example = files.count++ == 0 ? name : files.example;
  }
}

}  // namespace stoker

#pragma once

// What readers find out on the way, for `stoker info` to tell. Unless this thread is gathering
// findings, the functions that note them do nothing.

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace stoker {

struct Findings {
  std::string format = {};
  /// Why it is that format, and why it is read as it is.
  std::vector<std::string> reasons = {};
  std::vector<std::string> splits = {};
  /// The one that was opened, if any.
  std::string split = {};
  std::vector<std::string> passed_over = {};

  /// Files that are not read, by their extension.
  struct OtherFiles {
    std::int64_t count = 0;
    std::string example = {};
  };
  std::map<std::string, OtherFiles> other_files = {};
};

/// While it lives, this thread's findings go to `findings`, or nowhere if that is null.
class Gathering {
 public:
  explicit Gathering(Findings* findings);
  Gathering(const Gathering&) = delete;
  Gathering& operator=(const Gathering&) = delete;
  ~Gathering();

 private:
  Findings* before_;
};

template <typename Action>
auto without_findings(const Action& action) {
  const Gathering nowhere(nullptr);
  return action();
}

void note_format(const std::string& name, const std::string& reason);
void note_reason(std::string reason);
void note_splits(const std::vector<std::string>& splits, const std::string& chosen);
void note_passed_over(std::string what);
void note_other_files(const std::vector<std::string>& names);

}  // namespace stoker

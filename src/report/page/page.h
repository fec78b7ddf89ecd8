#pragma once

#include <vector>

#include "io/file.h"
#include "report/page/digest.h"

namespace stoker::reporting {

inline constexpr std::string_view page_name = "report.html";

struct ShownRun {
  fs::path folder;
  const Digest* digest;
};

std::string page_of(const std::vector<ShownRun>& runs);

}  // namespace stoker::reporting

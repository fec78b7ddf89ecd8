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

/// Replaces `path` atomically.
void write_page(const std::vector<ShownRun>& runs, const fs::path& path);

}  // namespace stoker::reporting

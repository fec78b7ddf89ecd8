#pragma once

#include <cstdint>

#include "base/file.h"
#include "stoker/report/history.h"

namespace stoker {

/// A run's `metrics.jsonl`: one JSON object a line, written as it is logged.
class MetricsFile {
 public:
  explicit MetricsFile(const fs::path& path) : file_(path, File::Mode::append) {}

  /// Drops all but the first `size` bytes, which a resumed run is about to log again, and returns
  /// the records that stay.
  History rewind(std::uint64_t size);

  void append(const LogRecord& record);

  /// Makes the file durable, and returns the size to give `rewind` to get back here.
  std::uint64_t commit();

 private:
  File file_;
};

/// Whether a line uses `name` for itself, so that no value can have it.
bool is_reserved_name(std::string_view name);

}  // namespace stoker

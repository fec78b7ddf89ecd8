#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "io/file.h"
#include "stoker/report/history.h"

namespace stoker {

inline constexpr std::string_view metrics_name = "metrics.jsonl";

/// A run's `metrics.jsonl`: its scalars, one JSON object a line, written as they are logged.
class MetricsFile {
 public:
  explicit MetricsFile(const fs::path& path) : file_(path, File::Mode::append) {}

  /// Drops what a resumed run is about to log again, and gives `take` the records that stay:
  /// those up to `step` in the first `size` bytes.
  void rewind(std::optional<std::uint64_t> size, std::int64_t step,
              const std::function<void(const LogRecord&)>& take);

  void append(const LogRecord& record);

  /// Makes the file durable, and returns the size to give `rewind` to get back here.
  std::uint64_t commit();

 private:
  File file_;
};

/// Goes through a file that a run may still be writing, and warns of damaged lines.
void read_metrics(const fs::path& path, const std::function<void(const LogRecord&)>& take);

/// Whether a line uses `name` for itself, so that no value can have it.
bool is_reserved_name(std::string_view name);

}  // namespace stoker

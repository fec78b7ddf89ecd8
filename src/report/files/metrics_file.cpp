#include "report/files/metrics_file.h"

#include <cmath>

#include "base/encoding/json.h"
#include "base/encoding/text.h"
#include "report/files/lines.h"
#include "stoker/base/warning.h"

namespace stoker {
namespace {

LogRecord to_record(const Json& line) {
  LogRecord record{line.at("step"), line.at("epoch"), line.at("seconds"), {}};
  for (const auto& [name, value] : line.items()) {
    if (!is_reserved_name(name)) {
      // JSON has no NaN or infinity, so they are written as null.
      record.values[name] = value.is_null() ? std::nan("") : value.get<double>();
    }
  }
  return record;
}

void warn_of_gaps(const fs::path& path) {
  warn(path.string() + ": lines were lost or changed, so the history has gaps");
}

}  // namespace

bool is_reserved_name(std::string_view name) {
  return name == "step" || name == "epoch" || name == "seconds";
}

void read_metrics(const fs::path& path, const std::function<void(const LogRecord&)>& take) {
  const auto take_line = [&](const Json& line) {
    take(to_record(line));
    return true;
  };
  if (reporting::read_json_lines(path, reporting::whole_file, take_line).damaged > 0) {
    warn_of_gaps(path);
  }
}

void MetricsFile::rewind(std::optional<std::uint64_t> size, std::int64_t step,
                         const std::function<void(const LogRecord&)>& take) {
  const reporting::LinesRead read = reporting::read_json_lines(
      file_.path(), size.value_or(reporting::whole_file), [&](const Json& line) {
        const LogRecord record = to_record(line);
        if (record.step > step) {
          return false;
        }
        take(record);
        return true;
      });
  file_.truncate(read.size);
  if (read.damaged > 0 || read.size != size.value_or(read.size)) {
    warn_of_gaps(file_.path());
  }
}

void MetricsFile::append(const LogRecord& record) {
  // Written by hand to keep the position in front, where a person looks for it.
  const std::string values = to_text(record.values);
  file_.write(bytes_of(concat("{\"step\":", record.step, ",\"epoch\":", record.epoch,
                              ",\"seconds\":", format_fixed(record.seconds, 3),
                              record.values.empty() ? "" : ",", values.substr(1), "\n")));
}

std::uint64_t MetricsFile::commit() {
  file_.sync();
  return file_.size();
}

}  // namespace stoker

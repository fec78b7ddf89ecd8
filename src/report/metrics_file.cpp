#include "report/metrics_file.h"

#include <cmath>

#include "base/json.h"
#include "base/text.h"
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

}  // namespace

bool is_reserved_name(std::string_view name) {
  return name == "step" || name == "epoch" || name == "seconds";
}

History MetricsFile::rewind(std::uint64_t size) {
  std::string text = read_start(file_.path(), size);
  text.resize(text.rfind('\n') + 1);
  file_.truncate(text.size());
  History history;
  bool is_whole = text.size() == size;
  for (const std::string_view line : split_lines(text)) {
    try {
      history.records.push_back(read_json(line, to_record));
    } catch (const DataError&) {
      is_whole = false;
    }
  }
  if (!is_whole) {
    warn(file_.path().string() + ": lines were lost or changed, so the history has gaps");
  }
  return history;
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

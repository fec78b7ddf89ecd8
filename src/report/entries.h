#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "stoker/base/sample.h"
#include "stoker/report/history.h"
#include "stoker/report/layer.h"

/// The lines of `details.jsonl`, which are also what the page's script reads. Each is bounded in
/// size, however large the thing that it describes.
namespace stoker::report {

/// One for each of the record's values that is not a scalar.
std::vector<Json> entries_of(const LogRecord& record);

Json inputs_entry(const Batch& batch, const std::vector<std::string>& classes);

/// Also puts the histograms that it takes into `record`, whose step is the entry's.
Json network_entry(const std::vector<Layer>& layers, LogRecord& record);

Json histogram_json(const Histogram& histogram);

/// Rounded to six digits, which is more than the page shows and keeps it short.
double rounded(double value);

}  // namespace stoker::report

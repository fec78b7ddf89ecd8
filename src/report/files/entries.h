#pragma once

#include <string>
#include <vector>

#include "base/encoding/json.h"
#include "stoker/base/sample.h"
#include "stoker/report/history.h"
#include "stoker/report/layer.h"

/// The lines of `details.jsonl`, which are also what the page's script reads. Each is bounded in
/// size, however large the thing that it describes.
namespace stoker::reporting {

/// One for each of the record's values that is not a scalar.
std::vector<Json> entries_of(const LogRecord& record);

Json inputs_entry(const Batch& batch, const std::vector<std::string>& classes);

Json network_entry(std::int64_t step, const std::vector<Layer>& layers);
/// "weights/fc.bias", "activations/fc", and for the whole model's output "activations".
std::string tag_of(const Layer& layer, const std::string& role, const std::string& name);

Json histogram_json(const Histogram& histogram);

/// Rounded to six digits, which is more than the page shows and keeps it short.
double rounded(double value);

}  // namespace stoker::reporting

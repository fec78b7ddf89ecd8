#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string_view>
#include <vector>

#include "data/plan/plan.h"

namespace stoker {

using Key = std::vector<std::int64_t>;
using KeyFunction = std::function<Key(const Sample&)>;
/// The indices of a source's samples, in rising order, under their keys.
using Groups = std::map<Key, std::vector<std::int64_t>>;

/// The source, whose images are not read unless they are asked for.
SourcePointer glancing(const SourcePointer& source);

/// Goes through the plan's source once, in parallel, and sorts its samples by `key`. They first go
/// through `operations`; any that these drop, or that the plan skips as bad, are left out. If
/// `glances`, images are not read unless they are asked for.
Groups scan(const Plan& plan, const std::vector<OperationPointer>& operations, bool glances,
            const KeyFunction& key);

/// The samples by the value of a whole-number field. Throws UsageError, naming `stage`, if the plan
/// has no fixed set of samples to go through.
Groups scan_labels(const Plan& plan, std::string_view stage, const std::string& field);

/// The value of a field that holds one whole number.
std::int64_t whole_number(const Field& field);

}  // namespace stoker

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/train/learner.h"

namespace stoker {

/// If the whole name fits the pattern, what each of its `*` stands for. Earlier ones take as little
/// as they can.
std::optional<std::vector<std::string>> match(std::string_view pattern, std::string_view name);

/// By any of its names.
bool fits(const std::string& pattern, const ParameterInfo& parameter);

/// Takes the trainable parameters that fit the pattern out of `rest`. Throws UsageError, naming the
/// option, if it fits none of `all`.
std::vector<std::string> take_fitting(const char* option, const std::string& pattern,
                                      const std::vector<ParameterInfo>& all,
                                      std::vector<ParameterInfo>& rest);

}  // namespace stoker

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stoker {

/// If the whole name fits the pattern, what each of its `*` stands for. Earlier ones take as little
/// as they can.
std::optional<std::vector<std::string>> match(std::string_view pattern, std::string_view name);

}  // namespace stoker

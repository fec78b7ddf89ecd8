#pragma once

#include <string>

namespace stoker::reporting {

/// The text as it reads back from the run's JSON files: bytes that are not UTF-8 become U+FFFD.
std::string valid_text(const std::string& text);

/// At most `size` bytes of it, with an ellipsis if there was more.
std::string shortened(const std::string& text, std::size_t size);

}  // namespace stoker::reporting

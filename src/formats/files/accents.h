#pragma once

// Unicode can write "é" as one character, or as "e" and an accent, which macOS prefers. The two
// look alike, yet name different files. These convert the letters from U+00C0 to U+021F.

#include <string>

namespace stoker {

std::string with_joined_accents(std::string text);
std::string with_separate_accents(std::string text);

}  // namespace stoker

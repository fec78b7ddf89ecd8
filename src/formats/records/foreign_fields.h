#pragma once

// Other tools store values without saying what they are. These rules are the same for all of them.

#include <string>
#include <string_view>
#include <vector>

#include "stoker/base/sample.h"

namespace stoker {

/// Whether bytes start with UTF-8 that has no control characters but white space. It looks at no
/// more than `sniffed_bytes`, as `starts_as_image` does.
inline constexpr std::size_t sniffed_bytes = 64;
bool starts_as_text(std::string_view bytes);
bool starts_as_image(std::string_view bytes);

/// An image file, left encoded. It is a mask if its name says so.
Field image_field(const std::string& name, std::string_view file);

/// A name such as "image" gives its kind only to an array that has the axes for it.
Field array_field(const std::string& name, Array array);

/// Several texts become one, a JSON list, which a batch can hold.
Field strings_field(const std::string& name, std::vector<std::string> strings, bool is_text);

}  // namespace stoker

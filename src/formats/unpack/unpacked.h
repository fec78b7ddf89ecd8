#pragma once

// The folder that `unpack` writes, as docs/reference/formats.md describes it.
//
// A form is a JSON object that says how a value is stored: its "type" is one of those below, and
// some types have further keys. The description gives each field's usual form. A value in another
// form is written in the index as that form with the key "value" added.

#include <string_view>

namespace stoker::unpacked {

inline constexpr std::string_view format_name = "stoker-unpacked";
inline constexpr int version = 1;
inline constexpr std::string_view description_name = "unpacked.json";
inline constexpr std::string_view index_name = "samples.jsonl";

/// The value is in the index. A number's form has its "dtype".
inline constexpr std::string_view number = "number";
inline constexpr std::string_view text = "text";
/// The value is a path. The file is an image or a mask as it was stored, or plain bytes.
inline constexpr std::string_view file = "file";
/// "channels" is 3, 1, or 0 for an array without that axis.
inline constexpr std::string_view png = "png";
/// With "bfloat16" the file has the bits as uint16. With "channels_last" it has the array's memory,
/// whose last three axes are height x width x channels.
inline constexpr std::string_view npy = "npy";
/// The value is a list of forms with their values.
inline constexpr std::string_view list = "list";

}  // namespace stoker::unpacked

#include "base/encoding/sealed_json.h"

#include "base/encoding/checksum.h"

namespace stoker {
namespace {

// With an indent of one, only a top-level key follows a line break and a single space.
constexpr std::string_view checksum_key = "\n \"checksum\": \"";
constexpr std::size_t digit_count = 16;

}  // namespace

void check_version(std::int64_t version, int newest) {
  if (version > newest) {
    throw NewerFormatError("written by a newer Stoker in format version ", version,
                           "; this one reads up to version ", newest);
  }
}

std::string seal(Json object, const JsonFormat& format) {
  object["format"] = format.name;
  object["version"] = format.version;
  object["checksum"] = to_hex(0);
  std::string text = to_text(object, 1) + "\n";
  const std::string digits = to_hex(checksum(bytes_of(text)));
  return text.replace(text.find(checksum_key) + checksum_key.size(), digit_count, digits);
}

void check_seal(std::string text, const JsonFormat& format) {
  const int version = read_json(text, [&](const Json& object) {
    if (!object.is_object() || object.value("format", "") != format.name) {
      throw DataError("this is not a ", format.name, " file");
    }
    return object.at("version").get<int>();
  });
  const std::size_t key = text.find(checksum_key);
  if (key == std::string::npos) {
    throw DataError("the checksum is missing: the file was edited or is damaged");
  }
  const std::string stated = text.substr(key + checksum_key.size(), digit_count);
  text.replace(key + checksum_key.size(), digit_count, to_hex(0));
  if (stated != to_hex(checksum(bytes_of(text)))) {
    throw DataError("the checksum does not match: the file was edited or is damaged");
  }
  check_version(version, format.version);
}

}  // namespace stoker

#include "formats/arrays/npy.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/encoding/text.h"
#include "base/lists.h"
#include "base/values/strided.h"
#include "formats/size_limits.h"

namespace stoker {
namespace {

constexpr std::string_view npy_magic = "\x93NUMPY";

/// By the number of the DType. NumPy has no bfloat16.
constexpr std::array<std::string_view, 14> type_codes = {"",   "b1", "u1", "i1", "u2", "i2", "u4",
                                                         "i4", "u8", "i8", "f2", "",   "f4", "f8"};

[[noreturn]] void throw_damaged_npy(std::string_view expected, std::string_view found) {
  throw DataError("damaged .npy header: expected ", expected, ", got '",
                  printable(found.substr(0, 60)), "'");
}

/// The text of the dict from the value of `key` on.
std::string_view value_of(std::string_view dict, std::string_view key) {
  const std::size_t colon = dict.find(':', dict.find(key));
  if (colon == std::string_view::npos || trim(dict.substr(colon + 1)).empty()) {
    throw_damaged_npy(concat("the key '", key, "'"), dict);
  }
  return trim(dict.substr(colon + 1));
}

[[noreturn]] void refuse_type(std::string_view code) {
  if (code.starts_with('O')) {
    throw DataError("this is an object array, which is a pickle and could run code; save plain ",
                    "arrays of numbers or strings");
  }
  const std::map<std::string_view, std::string> names = {
      {"c", "complex"}, {"M", "datetime"}, {"m", "timedelta"}, {"f", "long double"}, {"V", "void"}};
  const auto name = names.find(code.substr(0, 1));
  throw DataError(name == names.end() ? printable(code.substr(0, 20)) : name->second,
                  " arrays are not supported");
}

Shape read_shape(std::string_view value) {
  if (!value.starts_with('(') || value.find(')') == std::string_view::npos) {
    throw_damaged_npy("the shape as a tuple", value);
  }
  std::vector<std::int64_t> extents;
  for (value = value.substr(1, value.find(')') - 1); !trim(value).empty();) {
    const std::string_view item = value.substr(0, value.find(','));
    // Python 2 wrote "28L".
    const std::optional<std::int64_t> extent = parse_integer(trim(item.substr(0, item.find('L'))));
    if (!extent) {
      throw_damaged_npy("whole numbers in the shape", item);
    }
    extents.push_back(*extent);
    value.remove_prefix(std::min(item.size() + 1, value.size()));
  }
  return Shape(extents);
}

/// The header's dict, as a part of `start`.
std::string_view find_dict(Bytes start) {
  constexpr std::size_t length_at = 8;
  if (!is_npy(start) || start.size() < length_at + sizeof(std::uint32_t)) {
    throw DataError(start.empty() ? "the file is empty" : "this is not an .npy file");
  }
  const int version = start[npy_magic.size()];
  if (version < 1 || version > 3) {
    throw DataError("version ", version, " of the .npy format is not supported, only 1 to 3");
  }
  const std::size_t begin = length_at + (version == 1 ? 2 : 4);
  const std::size_t length = version == 1 ? load<std::uint16_t>(&start[length_at])
                                          : load<std::uint32_t>(&start[length_at]);
  if (begin + length > max_npy_header_bytes) {
    throw DataError("the header has ", length, " bytes, and the limit is ", max_npy_header_bytes);
  }
  if (begin + length > start.size()) {
    throw DataError("damaged .npy header: the file is truncated");
  }
  return text_of(start.subspan(begin, length));
}

}  // namespace

bool is_npy(Bytes start) { return text_of(start).starts_with(npy_magic); }

NpyHeader parse_npy_type(std::string_view code) {
  NpyHeader header{.is_big_endian = code.starts_with('>')};
  code.remove_prefix(std::min(code.find_first_not_of("<>|="), code.size()));
  if (code.starts_with('U') || code.starts_with('S')) {
    const std::int64_t letters = parse_integer(code.substr(1)).value_or(-1);
    if (letters < 0 || letters > static_cast<std::int64_t>(max_value_bytes)) {
      throw_damaged_npy("the length of its strings", code);
    }
    header.kind = code.starts_with('U') ? Kind::text : Kind::bytes;
    header.dtype = code.starts_with('U') ? DType::uint32 : DType::uint8;
    header.element_size = letters * size_of(header.dtype);
    return header;
  }
  const auto* found = std::ranges::find(type_codes, code);
  if (code.empty() || found == type_codes.end()) {
    refuse_type(code);
  }
  header.dtype = static_cast<DType>(found - type_codes.begin());
  header.element_size = size_of(header.dtype);
  return header;
}

NpyHeader parse_npy_header(Bytes start, std::uint64_t file_size) {
  const std::string_view dict = find_dict(start);
  const std::string_view type = value_of(dict, "descr");
  if (type.starts_with('[')) {
    throw DataError("structured arrays are not supported; save each field as an array of an .npz");
  }
  NpyHeader header = parse_npy_type(type.substr(1, type.find(type.front(), 1) - 1));
  header.data_start = dict.data() + dict.size() - text_of(start).data();
  header.shape = read_shape(value_of(dict, "shape"));
  const std::string_view order = value_of(dict, "fortran_order");
  if (!order.starts_with("True") && !order.starts_with("False")) {
    throw_damaged_npy("True or False for the order", order);
  }
  header.is_fortran = order.starts_with("True") && header.shape.rank() > 1;
  const std::uint64_t stored = file_size - std::min(header.data_start, file_size);
  std::uint64_t promised = 0;
  if (__builtin_mul_overflow(header.shape.element_count(), header.element_size, &promised) ||
      promised != stored) {
    throw DataError("the header promises ", header.shape, " elements of ", header.element_size,
                    " bytes, but ", stored, " bytes follow it");
  }
  return header;
}

void make_native(const NpyHeader& header, std::span<std::uint8_t> elements) {
  const std::size_t size = size_of(header.dtype);
  for (std::size_t at = 0; header.is_big_endian && size > 1 && at < elements.size(); at += size) {
    std::ranges::reverse(elements.subspan(at, size));
  }
  if (header.dtype == DType::boolean) {
    std::ranges::replace_if(
        elements, [](std::uint8_t byte) { return byte > 1; }, 1);
  }
}

void copy_from_fortran(Bytes elements, const Array& destination) {
  std::vector<std::int64_t> strides = {static_cast<std::int64_t>(size_of(destination.dtype()))};
  for (std::size_t axis = 0; axis + 1 < destination.shape().rank(); ++axis) {
    strides.push_back(strides.back() * destination.shape()[axis]);
  }
  copy_strided(elements.data(), strides, destination);
}

Array parse_npy(Bytes file) {
  const NpyHeader header = parse_npy_header(file, file.size());
  if (header.kind != Kind::array) {
    throw DataError("expected an array of numbers, got one of strings");
  }
  Array array({header.dtype, header.shape});
  const Bytes data = file.subspan(header.data_start);
  if (header.is_fortran) {
    copy_from_fortran(data, array);
  } else {
    std::ranges::copy(data, array.data());
  }
  make_native(header, array.bytes());
  return array;
}

std::string npy_header(const ArrayType& type) {
  const std::string_view code = type_codes.at(static_cast<std::size_t>(type.dtype));
  if (code.empty() || type.layout != Layout::row_major) {
    throw UsageError("an .npy file cannot hold ", type);
  }
  const auto extents = list_of(type.shape.extents(), [](std::int64_t one) { return concat(one); });
  std::string dict = concat("{'descr': '", size_of(type.dtype) == 1 ? "|" : "<", code,
                            "', 'fortran_order': False, 'shape': (", join(extents, ", "),
                            extents.size() == 1 ? ",), }" : "), }");
  // Spaces and a line feed take the elements to a multiple of 64 bytes.
  constexpr std::size_t alignment = 64;
  constexpr std::size_t prefix_size = npy_magic.size() + 4;
  dict.append(alignment - 1 - (prefix_size + dict.size()) % alignment, ' ').push_back('\n');
  return concat(npy_magic, '\1', '\0', static_cast<char>(dict.size() & 0xFF),
                static_cast<char>(dict.size() >> 8), dict);
}

}  // namespace stoker

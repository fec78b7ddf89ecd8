#include "io/safetensors_header.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/encoding/json.h"
#include "base/numbers.h"

namespace stoker {
namespace {

constexpr std::uint64_t max_safetensors_header = 100'000'000;  // The format's own limit.

/// In the order of DType's numbers.
constexpr std::array<std::string_view, 13> safetensors_names = {
    "BOOL", "U8", "I8", "U16", "I16", "U32", "I32", "U64", "I64", "F16", "BF16", "F32", "F64"};

/// Of a sign, an exponent and a fraction, for bits that stand for a finite number.
float finite_float8(int bits, int fraction_bits, int bias) {
  const int exponent = (bits & 0x7F) >> fraction_bits;
  const int fraction = bits & ((1 << fraction_bits) - 1);
  const int significand = exponent == 0 ? fraction : fraction + (1 << fraction_bits);
  const float size =
      std::ldexp(static_cast<float>(significand), std::max(exponent, 1) - bias - fraction_bits);
  return bits < 0x80 ? size : -size;
}

struct Float8 {
  std::string_view name;
  /// The narrowest of NumPy's types that holds every value.
  DType wide;
  float (*value_of)(int bits);
};

constexpr std::array<Float8, 5> float8_types = {{
    {"F8_E4M3", DType::float16,
     [](int bits) { return (bits & 0x7F) == 0x7F ? NAN : finite_float8(bits, 3, 7); }},
    {"F8_E5M2", DType::float16,
     [](int bits) { return from_float16(static_cast<std::uint16_t>(bits << 8)); }},
    {"F8_E4M3FNUZ", DType::float16,
     [](int bits) { return bits == 0x80 ? NAN : finite_float8(bits, 3, 8); }},
    {"F8_E5M2FNUZ", DType::float16,
     [](int bits) { return bits == 0x80 ? NAN : finite_float8(bits, 2, 16); }},
    {"F8_E8M0", DType::float32,
     [](int bits) { return bits == 0xFF ? NAN : std::ldexp(1.0F, bits - 127); }},
}};

const Float8* find_float8(std::string_view name) {
  const auto* found = std::ranges::find(float8_types, name, &Float8::name);
  return found == float8_types.end() ? nullptr : found;
}

ArrayType type_as_read(const std::string& element, std::vector<std::int64_t> extents) {
  if (const Float8* float8 = find_float8(element)) {
    return {float8->wide, Shape(extents)};
  }
  if (element == "C64") {
    extents.push_back(2);
    return {DType::float32, Shape(extents)};
  }
  const auto* found = std::ranges::find(safetensors_names, element);
  if (found == safetensors_names.end()) {
    throw DataError("the element type ", element, " is not supported");
  }
  return {static_cast<DType>(found - safetensors_names.begin() + 1), Shape(extents)};
}

SafetensorsEntry parse_safetensors_entry(const Json& json, std::uint64_t data_start,
                                         std::uint64_t file_size) {
  const std::string element = json.at("dtype");
  const ArrayType type = type_as_read(element, json.at("shape").get<std::vector<std::int64_t>>());
  const auto [begin, end] = json.at("data_offsets").get<std::array<std::uint64_t, 2>>();
  const std::size_t widening = find_float8(element) == nullptr ? 1 : size_of(type.dtype);
  if (begin > end || end - begin != type.byte_size() / widening) {
    throw DataError("bytes ", begin, " to ", end, " cannot hold ", type);
  }
  if (end > file_size - data_start) {
    throw DataError("the file was cut short");
  }
  return {element, type, data_start + begin};
}

}  // namespace

std::string_view safetensors_name_of(DType dtype) {
  return safetensors_names.at(static_cast<std::size_t>(dtype) - 1);
}

bool SafetensorsEntry::is_widened() const { return find_float8(element) != nullptr; }

Array SafetensorsEntry::read(const File& file) const {
  Array array(type);
  const Float8* float8 = find_float8(element);
  if (float8 == nullptr) {
    file.read_at(offset, array.bytes());
    return array;
  }
  std::vector<std::uint8_t> stored(type.shape.element_count());
  file.read_at(offset, stored);
  std::vector<float> values(256);
  std::ranges::generate(values, [&, bits = 0]() mutable { return float8->value_of(bits++); });
  const Array table =
      type.dtype == DType::float32 ? Array::of(values) : narrowed(Array::of(values), type.dtype);
  const std::size_t size = size_of(type.dtype);
  std::uint8_t* output = array.data();
  for (const std::uint8_t bits : stored) {
    output = std::copy_n(table.data() + bits * size, size, output);
  }
  return array;
}

bool is_safetensors(const File& file) {
  std::array<std::uint8_t, sizeof(std::uint64_t) + 1> start{};
  if (file.size() < start.size()) {
    return false;
  }
  file.read_at(0, start);
  return load<std::uint64_t>(start.data()) <= max_safetensors_header && start.back() == '{';
}

SafetensorsHeader read_safetensors_header(const File& file) {
  const std::uint64_t file_size = file.size();
  std::uint64_t size = 0;
  file.read_at(0, memory_of(&size));
  if (size > max_safetensors_header || size > file_size - sizeof(size)) {
    throw DataError("this is not a safetensors file, or it was cut short");
  }
  std::string text(size, '\0');
  file.read_at(sizeof(size), memory_of(text.data(), text.size()));
  return read_json(text, [&](const Json& json) {
    SafetensorsHeader header;
    header.has_own_spelling = text.find(R"({"data_offsets":[)") != std::string::npos;
    for (const auto& entry : json.get<Json::object_t>()) {
      if (entry.first != safetensors_metadata_key) {
        header.entries[entry.first] = with_place(entry.first, [&] {
          return parse_safetensors_entry(entry.second, sizeof(size) + size, file_size);
        });
      } else if (!entry.second.is_null()) {
        entry.second.get_to(header.metadata);
      }
    }
    return header;
  });
}

}  // namespace stoker

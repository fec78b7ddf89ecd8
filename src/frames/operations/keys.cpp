#include "frames/operations/keys.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "base/encoding/text.h"
#include "base/numbers.h"
#include "frames/columns/cell_writer.h"

namespace stoker::frames {
namespace {

// In a key, each value comes after its length, which for a null is this.
constexpr std::int32_t null_length = -1;

void append_value(std::optional<std::string_view> value, std::string& key) {
  const std::int32_t length = value ? std::ssize(*value) : null_length;
  key += text_of(memory_of(&length));
  key += value.value_or("");
}

/// The two zeros are one key, and so are all NaNs.
template <typename T>
void append_float(std::string_view value, std::string& key) {
  const T number = load<T>(bytes_of(value).data());
  const T usual = std::isnan(number) ? std::numeric_limits<T>::quiet_NaN() : number + T{0};
  const auto bytes = std::bit_cast<std::array<std::uint8_t, sizeof(T)>>(usual);
  append_value(text_of(bytes), key);
}

std::optional<std::string_view> take_value(std::string_view& key) {
  const auto length = load<std::int32_t>(bytes_of(key).data());
  const std::string_view value = key.substr(sizeof(length), std::max(length, 0));
  key.remove_prefix(sizeof(length) + value.size());
  return length == null_length ? std::nullopt : std::optional(value);
}

std::string describe_value(std::string_view value, const std::string& format) {
  const std::optional<DType> dtype = dtype_in(format);
  if (!dtype) {
    const bool is_text = format == "u" || format == "U";
    return is_text ? concat("'", printable(value.substr(0, 200)), "'") : "...";
  }
  const Array number = Array::from_bytes({*dtype, {}}, value.data(), value.size());
  return is_floating(*dtype)       ? format_exact(number_at(number, 0))
         : *dtype == DType::uint64 ? concat(number.item<std::uint64_t>())
                                   : concat(converted<std::int64_t>(number).item<std::int64_t>());
}

}  // namespace

Keys::Keys(const ChunkStream& source, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    const ColumnType& type = source.schema[indices_.emplace_back(source.index_of(name))];
    const std::optional<Scalars> scalars = Scalars::of(type);
    if (!scalars || std::ranges::count(names, name) > 1) {
      throw UsageError("column '", name, "' cannot be a key",
                       scalars ? " twice" : ", since its values are lists or structs");
    }
    const std::string& format = readers_.emplace_back(*scalars).format();
    const std::string plain = format == "vu" ? "U" : format == "vz" ? "Z" : format;
    ColumnType& written = schema_.emplace_back(type.dictionary.empty() ? type : type.dictionary[0]);
    written.name = name;
    written.format = plain;
    written.flags = ARROW_FLAG_NULLABLE;
  }
}

void Keys::encode(const Chunk& chunk, std::int64_t row, std::string& output) const {
  for (std::size_t key = 0; key < readers_.size(); ++key) {
    const auto value = readers_[key].at(chunk.columns[indices_[key]], row);
    const char letter = readers_[key].format()[0];
    if (value && letter == 'f') {
      append_float<float>(*value, output);
    } else if (value && letter == 'g') {
      append_float<double>(*value, output);
    } else {
      append_value(value, output);
    }
  }
}

std::int64_t Keys::group_of(const Chunk& chunk, std::int64_t row) {
  scratch_.clear();
  encode(chunk, row, scratch_);
  const auto [entry, is_new] = groups_.try_emplace(scratch_, count());
  if (is_new) {
    encoded_.push_back(&entry->first);
  }
  return entry->second;
}

std::vector<Column> Keys::write(std::int64_t begin, std::int64_t end) const {
  std::vector<Values> values(schema_.size());
  for (std::int64_t group = begin; group < end; ++group) {
    std::string_view key = *encoded_[group];
    for (Values& column : values) {
      column.push_back(take_value(key));
    }
  }
  std::vector<Column> columns;
  std::ranges::transform(schema_, values, std::back_inserter(columns), write_scalars);
  return columns;
}

std::string Keys::describe_encoded(std::string_view encoded) const {
  std::vector<std::string> parts;
  for (const ColumnType& type : schema_) {
    const std::optional<std::string_view> value = take_value(encoded);
    parts.push_back(concat(type.name, " = ", value ? describe_value(*value, type.format) : "null"));
  }
  return join(parts, ", ");
}

std::string Keys::describe(const Chunk& chunk, std::int64_t row) const {
  std::string encoded;
  encode(chunk, row, encoded);
  return describe_encoded(encoded);
}

std::string Keys::describe(std::int64_t group) const { return describe_encoded(*encoded_[group]); }

}  // namespace stoker::frames

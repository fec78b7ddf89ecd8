// A safetensors file is the size of a JSON header as 8 bytes, the header, and the arrays' bytes.
#include "stoker/train/safetensors.h"

#include <algorithm>
#include <array>

#include "base/encoding/checksum.h"
#include "base/encoding/json.h"
#include "base/numbers.h"
#include "io/file.h"

namespace stoker {
namespace {

constexpr std::uint64_t max_header_size = 100'000'000;  // The format's own limit.
constexpr const char* metadata_key = "__metadata__";
constexpr const char* checksum_key = "stoker.checksum";

/// In the order of DType's numbers.
constexpr std::array<std::string_view, 13> type_names = {
    "BOOL", "U8", "I8", "U16", "I16", "U32", "I32", "U64", "I64", "F16", "BF16", "F32", "F64"};

std::string checksum_of(const NamedArrays& arrays) {
  Hasher hasher;
  for (const auto& [name, array] : arrays) {
    hasher.add(name);
    hasher.add(array);
  }
  return hasher.hex();
}

Array read_array(const File& file, std::uint64_t data_start, const Json& entry) {
  const std::string type_name = entry.at("dtype");
  const auto* found = std::ranges::find(type_names, type_name);
  if (found == type_names.end()) {
    throw DataError("the element type ", type_name, " is not supported");
  }
  const ArrayType type{static_cast<DType>(found - type_names.begin() + 1),
                       Shape(entry.at("shape").get<std::vector<std::int64_t>>())};
  const auto [begin, end] = entry.at("data_offsets").get<std::array<std::uint64_t, 2>>();
  if (begin > end || end - begin != type.byte_size()) {
    throw DataError("bytes ", begin, " to ", end, " cannot hold ", type);
  }
  if (end > file.size() - data_start) {
    throw DataError("the file was cut short");
  }
  Array array(type);
  file.read_at(data_start + begin, array.bytes());
  return array;
}

Safetensors read_contents(const File& file) {
  std::uint64_t header_size = 0;
  file.read_at(0, memory_of(&header_size));
  if (header_size > max_header_size || header_size > file.size() - sizeof(header_size)) {
    throw DataError("this is not a safetensors file, or it was cut short");
  }
  std::string header(header_size, '\0');
  file.read_at(sizeof(header_size), memory_of(header.data(), header.size()));
  return read_json(header, [&](const Json& entries) {
    Safetensors contents;
    for (const auto& entry : entries.get<Json::object_t>()) {
      if (entry.first == metadata_key) {
        entry.second.get_to(contents.metadata);
      } else {
        contents.arrays[entry.first] = with_place(entry.first, [&] {
          return read_array(file, sizeof(header_size) + header_size, entry.second);
        });
      }
    }
    return contents;
  });
}

}  // namespace

void save_safetensors(const fs::path& path, const Safetensors& contents) {
  // The widest elements go first, which keeps every array aligned without padding.
  std::vector<std::pair<std::string, Array>> arrays(contents.arrays.begin(), contents.arrays.end());
  std::ranges::stable_sort(arrays, std::greater(),
                           [](const auto& named) { return size_of(named.second.dtype()); });
  Json header = {{metadata_key, contents.metadata}};
  header[metadata_key][checksum_key] = checksum_of(contents.arrays);
  std::vector<Bytes> pieces(2);  // For the header's size and the header.
  std::uint64_t offset = 0;
  for (const auto& [name, array] : arrays) {
    if (array.type().layout != Layout::row_major || name == metadata_key) {
      throw UsageError(path.string(), ": safetensors cannot hold '", name, "', ", array.type());
    }
    const std::uint64_t end = offset + pieces.emplace_back(array.bytes()).size();
    header[name] = {{"dtype", type_names.at(static_cast<std::size_t>(array.dtype()) - 1)},
                    {"shape", array.shape().extents()},
                    {"data_offsets", {offset, end}}};
    offset = end;
  }
  std::string text = to_text(header);
  text.resize((text.size() + 7) / 8 * 8, ' ');
  const std::uint64_t header_size = text.size();
  pieces[0] = memory_of(&header_size);
  pieces[1] = bytes_of(text);
  replace_file(path, pieces);
}

Safetensors load_safetensors(const fs::path& path) {
  return with_place(path.string(), [&] {
    Safetensors contents = read_contents(File(path));
    const auto stated = contents.metadata.extract(checksum_key);
    if (stated && stated.mapped() != checksum_of(contents.arrays)) {
      throw DataError("damaged: the checksum does not match");
    }
    for (auto& [name, array] : contents.arrays) {
      array = with_valid_bools(array);
    }
    return contents;
  });
}

}  // namespace stoker

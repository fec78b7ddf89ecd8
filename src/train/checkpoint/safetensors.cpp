#include "stoker/train/safetensors.h"

#include <algorithm>
#include <set>

#include "base/encoding/checksum.h"
#include "base/encoding/json.h"
#include "base/encoding/text.h"
#include "base/numbers.h"
#include "io/safetensors_header.h"

namespace stoker {
namespace {

constexpr const char* checksum_key = "stoker.checksum";

std::string checksum_of(const NamedArrays& arrays) {
  Hasher hasher;
  for (const auto& [name, array] : arrays) {
    hasher.add(name);
    hasher.add(array);
  }
  return hasher.hex();
}

Safetensors load_one_file(const fs::path& path) {
  return with_place(path.string(), [&] {
    const File file(path);
    const SafetensorsHeader header = read_safetensors_header(file);
    Safetensors contents{{}, header.metadata};
    for (const auto& entry : header.entries) {
      contents.arrays[entry.first] =
          with_place(entry.first, [&] { return entry.second.read(file); });
    }
    // A program that changes the arrays and saves them with the old metadata copies the checksum.
    const auto stated = contents.metadata.extract(checksum_key);
    if (stated && header.has_own_spelling && stated.mapped() != checksum_of(contents.arrays)) {
      throw DataError("damaged: the checksum does not match");
    }
    for (auto& [name, array] : contents.arrays) {
      array = with_valid_bools(array);
    }
    return contents;
  });
}

/// The index of a sharded model has the name of each array's file.
Safetensors load_sharded(const fs::path& index) {
  using WeightMap = std::map<std::string, std::string>;
  const WeightMap places = read_json(
      read_text(index), [](const Json& json) { return json.at("weight_map").get<WeightMap>(); });
  std::set<std::string> shards;
  for (const auto& [name, shard] : places) {
    if (shard.find('/') != std::string::npos) {
      throw DataError("expected the name of a file beside the index, got '", printable(shard), "'");
    }
    if (shards.insert(shard).second && !is_present(index.parent_path() / shard)) {
      throw DataError("the shard '", printable(shard), "' is missing");
    }
  }
  Safetensors all;
  for (const std::string& shard : shards) {
    Safetensors part = load_one_file(index.parent_path() / shard);
    all.metadata.merge(part.metadata);
    all.arrays.merge(part.arrays);
    if (!part.arrays.empty()) {
      throw DataError("'", shard, "' and an earlier shard both hold ", quoted_keys(part.arrays));
    }
  }
  for (const auto& [name, shard] : places) {
    if (!all.arrays.contains(name)) {
      throw DataError("expected '", name, "' in '", shard, "', but no shard holds it");
    }
  }
  return all;
}

/// As Transformers, which prefers the whole file too.
fs::path weights_in_folder(const fs::path& folder) {
  const fs::path whole = folder / "model.safetensors";
  const fs::path index = folder / "model.safetensors.index.json";
  return !is_present(whole) && is_present(index) ? index : whole;
}

}  // namespace

void save_safetensors(const fs::path& path, const Safetensors& contents) {
  // The widest elements go first, which keeps every array aligned without padding.
  std::vector<std::pair<std::string, Array>> arrays(contents.arrays.begin(), contents.arrays.end());
  std::ranges::stable_sort(arrays, std::greater(),
                           [](const auto& named) { return size_of(named.second.dtype()); });
  Json header = {{safetensors_metadata_key, contents.metadata}};
  header[safetensors_metadata_key][checksum_key] = checksum_of(contents.arrays);
  std::vector<Bytes> pieces(2);  // For the header's size and the header.
  std::uint64_t offset = 0;
  for (const auto& [name, array] : arrays) {
    if (array.type().layout != Layout::row_major || name == safetensors_metadata_key) {
      throw UsageError(plain_path(path).string(), ": safetensors cannot hold '", name, "', ",
                       array.type());
    }
    const std::uint64_t end = offset + pieces.emplace_back(array.bytes()).size();
    header[name] = {{"dtype", safetensors_name_of(array.dtype())},
                    {"shape", array.shape().extents()},
                    {"data_offsets", {offset, end}}};
    offset = end;
  }
  std::string text = to_text(header);
  text.resize((text.size() + 7) / 8 * 8, ' ');
  const std::uint64_t header_size = text.size();
  pieces[0] = memory_of(&header_size);
  pieces[1] = bytes_of(text);
  replace_file(plain_path(path), pieces);
}

Safetensors load_safetensors(const fs::path& path) {
  const fs::path plain = plain_path(path);
  const fs::path file =
      type_of(plain) == fs::file_type::directory ? weights_in_folder(plain) : plain;
  if (file.string().ends_with(".index.json")) {
    return with_place(file.string(), [&] { return load_sharded(file); });
  }
  return load_one_file(file);
}

}  // namespace stoker

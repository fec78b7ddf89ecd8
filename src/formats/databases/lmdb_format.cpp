// The LMDBs of TorchRecord, tensorpack and Caffe, and those of bare images. Pickled records are
// read once the Python package has installed its unpickler.
#include <algorithm>
#include <map>

#include "base/encoding/text.h"
#include "formats/databases/database_readers.h"
#include "formats/records/item.h"
#include "formats/registry.h"

namespace stoker {
namespace {

using Fields = std::vector<std::string>;

constexpr std::string_view lmdb_name = "data.mdb";
// More than one, so that a damaged first record does not hide the format.
constexpr std::size_t sniffed_entries = 4;

/// The parts that are named db0, db1 and so on, in that order.
template <typename Part>
std::vector<Part> in_shard_order(const fs::path& path, const std::map<std::string, Part>& parts) {
  std::vector<Part> shards;
  while (shards.size() < parts.size()) {
    const auto part = parts.find(concat("db", shards.size()));
    if (part == parts.end()) {
      throw DataError(path.string(), ": a TorchRecord database has the parts db0, db1 and so on, ",
                      "but db", shards.size(), " is not among ", quoted_keys(parts));
    }
    shards.push_back(part->second);
  }
  return shards;
}

/// Early versions of TorchRecord made each shard an LMDB of its own.
std::shared_ptr<const Source> read_lmdb_folders(const fs::path& folder, const Fields& fields) {
  std::map<std::string, fs::path> parts;
  for (const auto& [name, type] : survey::list_folder(folder)) {
    if (name.starts_with("db") && parse_integer(name.substr(2))) {
      parts.emplace(name, folder / name / lmdb_name);
    }
  }
  DataFiles files;
  std::vector<std::vector<LmdbEntry>> shards;
  for (const fs::path& file : in_shard_order(folder, parts)) {
    shards.push_back(list_lmdb(files, add_lmdb(files, file)));
  }
  return read_torchrecord(std::move(files), std::move(shards), fields);
}

std::shared_ptr<const Source> read_named_databases(DataFiles files,
                                                   const std::vector<LmdbEntry>& entries,
                                                   const Fields& fields) {
  std::map<std::string, LmdbEntry> parts;
  for (const LmdbEntry& entry : entries) {
    parts.emplace(entry.key, entry);
  }
  std::vector<std::vector<LmdbEntry>> shards;
  for (const LmdbEntry& database : in_shard_order(files.path(0), parts)) {
    shards.push_back(list_lmdb(files, database));
  }
  return read_torchrecord(std::move(files), std::move(shards), fields);
}

/// pyarrow's serializer starts with a count of tensors, in four bytes.
bool is_pyarrow(Bytes record) {
  return record.size() >= 8 && load<std::uint32_t>(record.data()) < 256;
}

std::shared_ptr<const Source> read_lmdb(const fs::path& file, const OpenOptions& options) {
  const Fields& fields = options.fields;
  DataFiles files;
  std::vector<LmdbEntry> entries = list_lmdb(files, add_lmdb(files, file));
  if (entries.empty()) {
    throw DataError(file.string(), ": there are no records in this database");
  }
  if (std::ranges::all_of(entries, &LmdbEntry::is_database)) {
    return read_named_databases(std::move(files), entries, fields);
  }
  const bool has_index = std::ranges::count(entries, tensorpack_index_key, &LmdbEntry::key) > 0;
  const auto some_record = [&](bool (*passes)(Bytes)) {
    return std::ranges::any_of(std::span(entries).first(std::min(entries.size(), sniffed_entries)),
                               [&](const LmdbEntry& entry) {
                                 return with_place(
                                     concat(file.string(), ", key '", printable(entry.key), "'"),
                                     [&] { return passes(files.read(entry.value).bytes()); });
                               });
  };
  // First, since a PNG starts as a map does in msgpack.
  if (some_record(is_bare_image)) {
    return read_bare_images(std::move(files), std::move(entries),
                            only_field_name(options, "image"));
  }
  if (some_record(is_caffe_datum)) {
    with_place(file.string(), [&] { refuse_fields(fields); });
    return read_caffe(std::move(files), std::move(entries));
  }
  if (some_record(is_serialized)) {
    return read_tensorpack(std::move(files), std::move(entries), fields);
  }
  if (has_index && some_record(is_pyarrow)) {
    throw DataError(file.string(), ": its records are in pyarrow's old serialization, which is ",
                    "not supported; write it again with TENSORPACK_SERIALIZE=msgpack");
  }
  throw DataError(file.string(), ": the records in this LMDB are not those of TorchRecord, ",
                  "tensorpack or Caffe, nor image files");
}

fs::path lmdb_file(const Candidate& candidate) {
  return candidate.is_folder ? candidate.path / lmdb_name : candidate.path;
}

bool has_lmdb_folders(const Candidate& candidate) {
  return candidate.is_folder && !survey::is_present(lmdb_file(candidate)) &&
         is_lmdb(candidate.path / "db0" / lmdb_name);
}

bool fits_lmdb(const Candidate& candidate) {
  return candidate.is_folder ? survey::type_of(lmdb_file(candidate)) == fs::file_type::regular ||
                                   has_lmdb_folders(candidate)
                             : is_lmdb(candidate.path);
}

DataFlow open_lmdb(const Candidate& candidate) {
  const Fields& fields = candidate.options.fields;
  return DataFlow(has_lmdb_folders(candidate) ? read_lmdb_folders(candidate.path, fields)
                                              : read_lmdb(lmdb_file(candidate), candidate.options));
}

}  // namespace

FormatReader lmdb_format() {
  return {.name = "lmdb",
          .takes = FormatReader::both,
          .options = {"fields"},
          .fits = fits_lmdb,
          .read = open_lmdb,
          .reason = "it has an LMDB file"};
}

}  // namespace stoker

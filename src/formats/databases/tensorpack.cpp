// What tensorpack's LMDBSerializer writes: each datapoint under its number, and last a list of
// keys.
#include <algorithm>

#include "base/encoding/text.h"
#include "formats/databases/database_readers.h"
#include "formats/records/naming.h"
#include "stoker/base/error.h"
#include "stoker/base/warning.h"

namespace stoker {
namespace {

std::vector<std::string> read_keys(const DataFiles& files, const Extent& extent) {
  Item index = deserialize(files.read(extent).bytes());
  auto* list = std::get_if<Item::List>(&index.value);
  if (list == nullptr) {
    throw DataError("expected a list of keys, got another type");
  }
  std::vector<std::string> keys;
  for (Item& item : *list) {
    auto* key = std::get_if<Item::String>(&item.value);
    if (key == nullptr) {
      throw DataError("expected the keys to be strings, got another type");
    }
    keys.push_back(std::move(key->contents));
  }
  return keys;
}

/// tensorpack lost a transaction whenever the database had to grow, yet listed its keys. The rest
/// of such a database is sound.
std::vector<Extent> find_listed(const std::string& file, const std::vector<LmdbEntry>& entries,
                                const std::vector<std::string>& keys) {
  std::vector<Extent> extents;
  std::vector<std::string> missing;
  for (const std::string& key : keys) {
    const auto entry = std::ranges::lower_bound(entries, key, {}, &LmdbEntry::key);
    if (entry != entries.end() && entry->key == key) {
      extents.push_back(entry->value);
    } else {
      missing.push_back(key);
    }
  }
  if (!missing.empty()) {
    warn(concat(file, ": ", missing.size(), " of the ", keys.size(), " records that ",
                tensorpack_index_key, " lists are missing: ", quoted_list(missing)));
  }
  if (extents.size() < entries.size()) {
    warn(concat(file, ": skipped ", entries.size() - extents.size(), " of ", entries.size(),
                " records, which ", tensorpack_index_key, " does not list"));
  }
  return extents;
}

}  // namespace

std::shared_ptr<const Source> read_tensorpack(DataFiles files, std::vector<LmdbEntry> entries,
                                              const std::vector<std::string>& fields) {
  const std::string file = files.path(0);
  Records records{std::move(files)};
  const auto index = std::ranges::find(entries, tensorpack_index_key, &LmdbEntry::key);
  if (index != entries.end()) {
    const std::vector<std::string> keys = with_place(
        concat(file, ", ", index->key), [&] { return read_keys(records.files, index->value); });
    entries.erase(index);
    records.extents = find_listed(file, entries, keys);
  } else {
    sort_by_number(entries);
    std::ranges::transform(entries, std::back_inserter(records.extents), &LmdbEntry::value);
  }
  const auto parse = [](const Records& all, std::int64_t at) {
    return deserialize(all.read(at).bytes());
  };
  return read_items(std::move(records), parse, fields);
}

}  // namespace stoker

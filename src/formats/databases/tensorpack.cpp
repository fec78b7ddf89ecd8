// What tensorpack's LMDBSerializer writes: each datapoint under its number, and last a list of
// keys.
#include <algorithm>

#include "base/encoding/text.h"
#include "formats/databases/database_readers.h"
#include "formats/records/naming.h"
#include "stoker/base/error.h"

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

/// The listed records in the list's order, and then the others, which tensorpack reads too.
/// tensorpack lost a transaction whenever the database had to grow, yet listed its keys. Those are
/// added to `missing`.
std::vector<Extent> find_listed(const std::vector<LmdbEntry>& entries,
                                const std::vector<std::string>& keys,
                                std::vector<std::string>& missing) {
  std::vector<Extent> extents;
  std::vector<bool> is_listed(entries.size());
  for (const std::string& key : keys) {
    const auto entry = std::ranges::lower_bound(entries, key, {}, &LmdbEntry::key);
    if (entry != entries.end() && entry->key == key) {
      extents.push_back(entry->value);
      is_listed[entry - entries.begin()] = true;
    } else {
      missing.push_back(key);
    }
  }
  for (std::size_t at = 0; at < entries.size(); ++at) {
    if (!is_listed[at] && !is_reserved_lmdb_key(entries[at].key)) {
      extents.push_back(entries[at].value);
    }
  }
  return extents;
}

}  // namespace

std::shared_ptr<const Source> read_tensorpack(DataFiles files, std::vector<LmdbEntry> entries,
                                              const std::vector<std::string>& fields) {
  const std::string file = files.path(0);
  Records records{std::move(files)};
  std::vector<std::string> missing;
  const auto index = std::ranges::find(entries, tensorpack_index_key, &LmdbEntry::key);
  if (index != entries.end()) {
    const std::vector<std::string> keys = with_place(
        concat(file, ", ", index->key), [&] { return read_keys(records.files, index->value); });
    records.extents = find_listed(entries, keys, missing);
  } else {
    sort_by_number(entries);
    std::ranges::transform(entries, std::back_inserter(records.extents), &LmdbEntry::value);
  }
  // A lost record is a bad sample, so that `skip_bad` can read the rest.
  const std::int64_t stored = records.size();
  records.extents.resize(stored + missing.size());
  const auto parse = [stored, missing](const Records& all, std::int64_t at) {
    if (at >= stored) {
      throw DataError(tensorpack_index_key, " lists the key '", printable(missing[at - stored]),
                      "', but the database lacks it (", missing.size(), " lost in all)");
    }
    return deserialize(all.read(at).bytes());
  };
  return read_items(std::move(records), parse, fields);
}

}  // namespace stoker

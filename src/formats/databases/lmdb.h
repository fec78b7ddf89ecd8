#pragma once

// Walks the B-trees of an LMDB file with plain reads. liblmdb is not used, because it maps the file
// and trusts it, so that a damaged or shortened one ends the process with a signal.

#include <cstdint>
#include <string>
#include <vector>

#include "formats/records/records.h"

namespace stoker {

struct LmdbEntry {
  std::string key;
  Extent value;
  /// The value describes a named database.
  bool is_database = false;
};

/// Whether a file starts as an LMDB file does.
bool is_lmdb(const fs::path& path);

/// Adds a file whose reads fail once a writer has committed to it. Writers reuse pages, and they do
/// not know of this reader, which takes no lock.
std::size_t add_lmdb(DataFiles& files, const fs::path& path);

/// Such as "__keys__" and "__len__", which hold no record.
bool is_reserved_lmdb_key(std::string_view key);

/// The entries of the unnamed database, in the order of their keys, as of the last commit. Every
/// value is checked to lie inside the file.
std::vector<LmdbEntry> list_lmdb(const DataFiles& files, std::size_t file);

/// The same for a named database.
std::vector<LmdbEntry> list_lmdb(const DataFiles& files, const LmdbEntry& database);

/// Sorts entries by their keys as numbers, so that "2" comes before "10". Returns false, and leaves
/// them as they are, unless all are numbers.
bool sort_by_number(std::vector<LmdbEntry>& entries);

}  // namespace stoker

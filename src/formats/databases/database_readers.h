#pragma once

// `fields` is that of OpenOptions.

#include <memory>
#include <string>
#include <vector>

#include "formats/databases/lmdb.h"
#include "formats/records/records.h"

namespace stoker {

/// Each shard has the entries of one of the databases db0, db1 and so on.
std::shared_ptr<const Source> read_torchrecord(DataFiles files,
                                               std::vector<std::vector<LmdbEntry>> shards,
                                               const std::vector<std::string>& fields);

/// The key under which tensorpack lists all the others.
inline constexpr std::string_view tensorpack_index_key = "__keys__";
std::shared_ptr<const Source> read_tensorpack(DataFiles files, std::vector<LmdbEntry> entries,
                                              const std::vector<std::string>& fields);

bool is_caffe_datum(Bytes record);
std::shared_ptr<const Source> read_caffe(DataFiles files, std::vector<LmdbEntry> entries);

bool is_bare_image(Bytes record);
std::shared_ptr<const Source> read_bare_images(DataFiles files, std::vector<LmdbEntry> entries,
                                               const std::string& field);

/// Whether a file starts with the length of a TFRecord and its checksum.
bool is_tfrecord(Bytes start);
/// `none` or `zlib` for a TFRecord file that is stored so, and `detect` for any other file.
FileCompression tfrecord_compression(const fs::path& path);

/// Whether `unpack` has written, or has begun to write, this folder.
bool is_unpacked(const fs::path& folder);

}  // namespace stoker

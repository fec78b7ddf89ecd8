#include "formats/files/shards.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/encoding/text.h"
#include "base/lists.h"
#include "base/threads/host.h"
#include "formats/archives/tar.h"
#include "formats/databases/database_readers.h"
#include "formats/files/listing.h"
#include "formats/files/shard_names.h"
#include "formats/findings.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

// A folder that starts with this many other files is not searched to its end.
constexpr std::size_t max_other_files = 1000;

struct Shards {
  ShardFormat format = ShardFormat::none;
  /// Relative to the folder.
  std::vector<std::string> names = {};
  std::vector<std::string> others = {};
};

const char* format_name_of(ShardFormat format) {
  return format == ShardFormat::tar ? "webdataset" : "tfrecord";
}

ShardFormat format_of(const fs::path& file) {
  const FileCompression compression = tfrecord_compression(file);
  if (compression == FileCompression::zlib) {
    return ShardFormat::tfrecord;
  }
  const std::string start = read_inflated_start(file, tar_block_size, compression);
  if (is_tfrecord(bytes_of(start))) {
    return ShardFormat::tfrecord;
  }
  return is_tar(bytes_of(start)) ? ShardFormat::tar : ShardFormat::none;
}

/// A file that cannot be read is reported later if it is named like the shards, and else ignored.
ShardFormat format_if_readable(const fs::path& file) {
  try {
    return is_named_as_annotation(file.native()) ? ShardFormat::none : format_of(file);
  } catch (const Error&) {
    return ShardFormat::none;
  }
}

/// "train--of-.tfrecord", which the shards of one set have in common.
std::string without_digits(std::string name) {
  std::erase_if(name, [](char letter) { return letter >= '0' && letter <= '9'; });
  return name;
}

bool has_extension_of(ShardFormat format, const std::string& name) {
  fs::path path = lower_case(name);
  if (path.extension() == ".gz" || path.extension() == ".zst" || path.extension() == ".zlib") {
    path = path.stem();
  }
  const std::string extension = path.extension();
  return format == ShardFormat::tar ? extension == ".tar" || extension == ".tgz"
                                    : extension.starts_with(".tfrec");
}

/// The shards among a folder's own files: those of `wanted`, or without that of either format.
Shards find_own_shards(const fs::path& folder, const std::vector<FolderEntry>& entries,
                       ShardFormat wanted) {
  Shards shards;
  std::vector<std::string>& others = shards.others;
  std::set<std::string> patterns;
  for (const FolderEntry& entry : entries) {
    check_interrupt();
    if (entry.type == fs::file_type::directory) {
      continue;
    }
    const ShardFormat format = format_if_readable(folder / entry.name);
    if (format == ShardFormat::none || (wanted != ShardFormat::none && format != wanted)) {
      others.push_back(entry.name);
      if (wanted == ShardFormat::none && shards.names.empty() && others.size() > max_other_files) {
        return {};
      }
      continue;
    }
    if (!shards.names.empty() && format != shards.format) {
      throw DataError(folder.string(), ": there are both tars and TFRecord files in this folder; ",
                      R"(choose with format="webdataset" or format="tfrecord")");
    }
    shards.format = format;
    shards.names.push_back(entry.name);
    patterns.insert(without_digits(entry.name));
  }
  // A shard whose start is damaged must not drop out unnoticed.
  std::erase_if(others, [&](const std::string& name) {
    const bool is_shard = !patterns.empty() && (patterns.contains(without_digits(name)) ||
                                                has_extension_of(shards.format, name));
    shards.names.insert(shards.names.end(), is_shard ? 1 : 0, name);
    return is_shard;
  });
  return shards;
}

bool is_sample_beside_shards(const FolderEntry& entry) {
  const std::string& name = entry.name;
  return medium_by_name(name) || name == "data_batch_1.bin" || name == "test_batch.bin" ||
         name == "train.bin";
}

/// Writers of shards leave folders such as "_tmp" beside them.
bool holds_other_data(const fs::path& folder) {
  return !folder.filename().string().starts_with('_') && !is_unpacked(folder) &&
         !survey::list_folder(folder).empty();
}

/// Also those in folders such as "train" and "data/train". Unless a format is `wanted`, there are
/// none if anything else may be the data.
// NOLINTNEXTLINE(misc-no-recursion)
Shards find_shards(const fs::path& folder, ShardFormat wanted, int levels_below = 2) {
  const bool is_detecting = wanted == ShardFormat::none;
  std::vector<FolderEntry> entries = survey::list_folder(folder);
  std::erase_if(entries, [](const FolderEntry& entry) { return entry.name.starts_with('.'); });
  if (is_detecting && std::ranges::any_of(entries, is_sample_beside_shards)) {
    return {};
  }
  std::map<std::string, Shards> parts;
  for (const std::string& name : list_subfolders(folder)) {
    if (is_listed_pack(folder / name)) {
      continue;
    }
    const bool is_part = levels_below > 0 && names_part(name);
    const Shards& inner = parts[name + "/"] =
        is_part ? find_shards(folder / name, wanted, levels_below - 1) : Shards();
    if (is_detecting && inner.names.empty() && holds_other_data(folder / name)) {
      return {};
    }
  }
  parts[""] = find_own_shards(folder, entries, wanted);
  Shards all;
  for (const auto& [prefix, part] : parts) {
    if (!all.names.empty() && !part.names.empty() && part.format != all.format) {
      return {};
    }
    for (const std::string& name : part.names) {
      all.format = part.format;
      all.names.push_back(prefix + name);
    }
    append_all(all.others, part.others);
  }
  return all;
}

const Shards& shards_of(const Candidate& candidate, ShardFormat wanted) {
  return candidate.once([&] {
    return candidate.is_folder ? find_shards(candidate.path, wanted)
                               : Shards{format_of(candidate.path), {}};
  });
}

}  // namespace

ShardFormat shard_format_of(const Candidate& candidate) {
  return shards_of(candidate, ShardFormat::none).format;
}

std::vector<fs::path> shard_files(const Candidate& candidate, ShardFormat format) {
  const fs::path& path = candidate.path;
  const std::string& split = candidate.options.split;
  if (!candidate.is_folder) {
    names_in_split(path.string(), {path.filename().string()}, split);
    return candidate.files.empty() ? std::vector{path} : candidate.files;
  }
  const Shards& shards = shards_of(candidate, format);
  if (shards.format != format) {
    throw DataError(path.string(), ": expected a folder of ",
                    format == ShardFormat::tar ? "tar" : "TFRecord", " files, found none in it");
  }
  std::vector<std::string> names = names_in_split(path.string(), shards.names, split);
  check_no_shard_is_missing(path.string(), names);
  sort_naturally(names);
  note_other_files(shards.others);
  return list_of(names, [&](const std::string& name) { return path / name; });
}

void refuse_shards_beside(const fs::path& folder, const std::vector<std::string>& names) {
  constexpr std::size_t max_sniffed = 32;
  std::set<std::string> patterns;
  for (const std::string& name : std::span(names).first(std::min(names.size(), max_sniffed))) {
    const ShardFormat format = format_if_readable(folder / name);
    // A tar that is not one of a series is most likely an archive that the folder came from.
    if (format == ShardFormat::tfrecord ||
        (format == ShardFormat::tar && !patterns.insert(without_digits(name)).second)) {
      throw DataError(folder.string(), ": found shards such as '", name, "' beside samples or ",
                      "folders; use format=\"", format_name_of(format), "\" for the shards, or ",
                      R"(format="classes" or format="unlabelled" for the rest)");
    }
  }
}

}  // namespace stoker

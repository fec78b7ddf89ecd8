#include "formats/files/shards.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "base/encoding/text.h"
#include "base/threads/host.h"
#include "formats/archives/gzip.h"
#include "formats/archives/tar.h"
#include "formats/databases/database_readers.h"
#include "formats/files/listing.h"
#include "stoker/base/error.h"
#include "stoker/base/warning.h"

namespace stoker {
namespace {

// A folder that starts with this many other files is not searched to its end.
constexpr std::size_t max_other_files = 1000;

ShardFormat format_of(const fs::path& file) {
  const std::string start = read_inflated_start(file, tar_block_size);
  if (is_tfrecord(bytes_of(start))) {
    return ShardFormat::tfrecord;
  }
  return is_tar(bytes_of(start)) ? ShardFormat::tar : ShardFormat::none;
}

/// A file that cannot be read is reported later if it is named like the shards, and else ignored.
ShardFormat format_if_readable(const fs::path& file) {
  try {
    return format_of(file);
  } catch (const Error&) {
    return ShardFormat::none;
  }
}

/// "train--of-.tfrecord", which the shards of one set have in common.
std::string without_digits(std::string name) {
  std::erase_if(name, [](char letter) { return letter >= '0' && letter <= '9'; });
  return name;
}

/// The words of a name that stand for a split.
std::string splits_in(const std::string& name) {
  std::string words;
  for (const std::string_view word : {"train", "training", "trainval", "test", "testing", "val",
                                      "valid", "validation", "eval", "dev"}) {
    words += has_word(name, {word}) ? word : "";
  }
  return words;
}

void refuse_mixed_splits(const fs::path& folder, const std::vector<fs::path>& files) {
  std::map<std::string, std::string> examples;
  for (const fs::path& file : files) {
    examples.emplace(splits_in(file.filename()), file.filename());
  }
  if (examples.size() > 1) {
    throw DataError(folder.string(), ": '", examples.begin()->second, "' and '",
                    examples.rbegin()->second, "' are of different splits; open one file, or a ",
                    "folder that has only one split's shards or links to them");
  }
}

/// TensorFlow's shards are named like "train-00003-of-01024".
void warn_of_gaps(const fs::path& folder, const std::vector<fs::path>& files) {
  const std::string name = files[0].filename();
  const std::size_t mark = name.rfind("-of-");
  const std::string rest = mark == std::string::npos ? "" : name.substr(mark + 4);
  const std::optional<std::int64_t> total = parse_integer(rest.substr(0, rest.find('.')));
  if (total > std::ssize(files)) {
    warn(concat(folder.string(), ": only ", files.size(), " of the ", total.value_or(0),
                " shards are here"));
  }
}

/// Writers of shards leave folders such as "_tmp" beside them.
bool has_other_data(const fs::path& folder, const std::vector<FolderEntry>& entries) {
  const auto is_sample = [](const std::string& name) {
    return medium_by_name(name) || name == "data_batch_1.bin" || name == "test_batch.bin" ||
           name == "train.bin";
  };
  const auto holds_data = [&](const std::string& name) {
    return !name.starts_with('_') && !list_folder(folder / name).empty() &&
           !is_unpacked(folder / name);
  };
  return std::ranges::any_of(entries, is_sample, &FolderEntry::name) ||
         (std::ranges::count(entries, fs::file_type::directory, &FolderEntry::type) > 0 &&
          std::ranges::any_of(list_entries(folder).folders, holds_data));
}

Shards find_in_folder(const fs::path& folder) {
  std::vector<FolderEntry> entries = list_folder(folder);
  std::erase_if(entries, [](const FolderEntry& entry) { return entry.name.starts_with('.'); });
  if (has_other_data(folder, entries)) {
    return {};
  }
  Shards shards;
  std::vector<fs::path> others;
  std::set<std::string> patterns;
  for (const FolderEntry& entry : entries) {
    const fs::path file = folder / entry.name;
    check_interrupt();
    const ShardFormat format = format_if_readable(file);
    if (format == ShardFormat::none) {
      others.push_back(file);
      if (shards.files.empty() && others.size() > max_other_files) {
        return {};
      }
      continue;
    }
    if (!shards.files.empty() && format != shards.format) {
      throw DataError(folder.string(), ": there are both tars and TFRecord files in this folder");
    }
    shards.format = format;
    shards.files.push_back(file);
    patterns.insert(without_digits(file.filename()));
  }
  // A shard whose start is damaged must not drop out unnoticed.
  std::ranges::copy_if(others, std::back_inserter(shards.files), [&](const fs::path& file) {
    return patterns.contains(without_digits(file.filename())) &&
           type_of(file) != fs::file_type::directory;
  });
  return shards;
}

}  // namespace

void warn_of_shards(const fs::path& folder, const std::vector<std::string>& names) {
  constexpr std::size_t max_sniffed = 32;
  std::map<ShardFormat, std::vector<std::string>> found;
  for (const std::string& name : std::span(names).first(std::min(names.size(), max_sniffed))) {
    found[format_if_readable(folder / name)].push_back(name);
  }
  // A lone tar is most likely the archive that the folder came from.
  const std::vector<std::string>& shards =
      found[found[ShardFormat::tar].size() > 1 ? ShardFormat::tar : ShardFormat::tfrecord];
  if (!shards.empty()) {
    warn(concat(folder.string(), ": ", quoted_list(shards), " are left out, since shards are read ",
                "only from a folder without images or other folders"));
  }
}

const Shards& shards_of(const Candidate& candidate) {
  const fs::path& path = candidate.path;
  return candidate.once([&] {
    Shards shards = candidate.is_folder ? find_in_folder(path) : Shards{format_of(path), {path}};
    if (candidate.is_folder && !shards.files.empty()) {
      std::ranges::sort(shards.files, [](const fs::path& left, const fs::path& right) {
        return strverscmp(left.c_str(), right.c_str()) < 0;
      });
      refuse_mixed_splits(path, shards.files);
      warn_of_gaps(path, shards.files);
    }
    return shards;
  });
}

const std::vector<fs::path>& shard_files(const Candidate& candidate, ShardFormat format) {
  if (candidate.is_folder && shards_of(candidate).format != format) {
    throw DataError(candidate.path.string(), ": expected a folder of ",
                    format == ShardFormat::tar ? "tar" : "TFRecord",
                    " files, without images or other folders");
  }
  return shards_of(candidate).files;
}

}  // namespace stoker

// In a WebDataset, the files of a sample share a key: their name up to its first dot. The rest of
// the name, the extension, says what each is.
#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "base/encoding/text.h"
#include "base/lists.h"
#include "formats/archives/tar.h"
#include "formats/arrays/npy.h"
#include "formats/files/audio.h"
#include "formats/files/media.h"
#include "formats/files/shards.h"
#include "formats/records/foreign_fields.h"
#include "formats/records/records.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

constexpr std::size_t max_members = 256;

enum class Content : std::uint8_t { image, number, text, array, audio, bytes };

struct Extension {
  std::string text;
  Content content;
  std::string field;
};

/// "seg.png" is the field "seg", and plain "png" is "image".
Extension describe(const std::string& text) {
  static const std::map<std::string, std::pair<Content, std::string>, std::less<>> known = {
      {"cls", {Content::number, "label"}},   {"cls2", {Content::number, "cls2"}},
      {"index", {Content::number, "index"}}, {"txt", {Content::text, "text"}},
      {"text", {Content::text, "text"}},     {"transcript", {Content::text, "transcript"}},
      {"json", {Content::text, "json"}},     {"npy", {Content::array, "data"}},
      {"flac", {Content::audio, "audio"}},   {"mp3", {Content::audio, "audio"}},
      {"ogg", {Content::audio, "audio"}},    {"opus", {Content::audio, "audio"}},
      {"wav", {Content::audio, "audio"}}};
  const std::size_t dot = text.rfind('.');
  const auto found = known.find(text.substr(dot + 1));
  Extension extension{text, Content::image, "image"};
  if (found != known.end()) {
    std::tie(extension.content, extension.field) = found->second;
  } else if (medium_by_name("." + text) != Medium::image) {
    return {text, Content::bytes, text};
  }
  if (dot != std::string::npos) {
    extension.field = text.substr(0, dot);
  }
  return extension;
}

void add_field(Sample& sample, const Extension& extension, Bytes file) {
  const std::string& name = extension.field;
  if (sample.find(name) != nullptr) {
    throw DataError("another file of this sample gives the field '", name, "' too");
  }
  if (extension.content == Content::image) {
    sample.set(image_field(name, text_of(file)));
  } else if (extension.content == Content::array) {
    sample.set(array_field(name, parse_npy(file)));
  } else if (extension.content == Content::audio) {
    const Audio audio = decode_audio(file);
    sample.set({name, audio.samples, Kind::array});
    sample.set({name == "audio" ? "sample_rate" : name + ".sample_rate", audio.rate});
  } else if (extension.content != Content::number) {
    sample.set({name, std::string(text_of(file)),
                extension.content == Content::text ? Kind::text : Kind::bytes});
  } else if (const std::optional<std::int64_t> number = parse_integer(trim(text_of(file)))) {
    sample.set(array_field(name, Array::scalar(*number)));
  } else {
    throw DataError("expected a whole number, got '", printable(text_of(file).substr(0, 40)), "'");
  }
}

/// Hidden files, such as those that macOS adds, and metadata under names like "__meta__".
bool is_clutter_in_tar(std::string_view name) {
  const std::string_view top = name.substr(0, name.find('/'));
  return name.substr(name.rfind('/') + 1).starts_with('.') || top == "__MACOSX" ||
         (top.starts_with("__") && top.ends_with("__"));
}

std::string_view folder_of(std::string_view name) { return name.substr(0, name.rfind('/') + 1); }

class Index {
 public:
  void scan(Records& records, const fs::path& shard) {
    const std::size_t file = records.files.add(shard);
    std::vector<Group> runs;
    list_tar(records.files, file, [&](const std::string& full_name, const Extent& contents) {
      const std::string name = full_name.substr(full_name.starts_with("./") ? 2 : 0);
      const std::size_t dot = name.find('.', folder_of(name).size());
      if (dot == std::string::npos || is_clutter_in_tar(name)) {
        return;
      }
      if (runs.empty() || runs.back().key != name.substr(0, dot)) {
        runs.push_back({name.substr(0, dot), {}});
      }
      const Member member{number_of(lower_case(name.substr(dot + 1))), contents};
      with_place(name, [&] { add(runs.back(), member); });
    });
    join_runs(std::move(runs), records);
  }

  bool empty() const { return groups_.empty(); }

  /// Any archive has keys and extensions, but a tar of class folders would lose its labels.
  bool looks_like_webdataset() const {
    // As with cat.0.jpg, cat.1.jpg and so on.
    const bool has_numbers_for_fields =
        extensions_.size() > groups_.size() &&
        std::ranges::all_of(extensions_, [](const Extension& one) {
          return parse_integer(one.text.substr(0, one.text.find('.'))).has_value();
        });
    const auto is_alone = [](const Group& group) { return group.members.size() == 1; };
    const auto is_beside_first = [&](const Group& group) {
      return folder_of(group.key) == folder_of(groups_[0].key);
    };
    return !has_numbers_for_fields &&
           (std::ranges::count_if(groups_, is_alone) * 2 <= std::ssize(groups_) ||
            (std::ranges::all_of(groups_, is_beside_first) &&
             (has_one_kind_of_sample() || has_partners_for_every_field())));
  }

  /// Two files of one sample that would have the same field keep their extensions as names.
  void name_fields() {
    for (const std::size_t extension : clashing_) {
      extensions_[extension].field = extensions_[extension].text;
    }
    const auto rank_of = [&](const Member& member) {
      const Extension& extension = extensions_[member.extension];
      return std::tie(extension.content, extension.field);
    };
    for (Group& group : groups_) {
      std::ranges::sort(group.members, {}, rank_of);
    }
  }

  Sample read(const DataFiles& files, std::int64_t index) const {
    const Group& group = groups_.at(index);
    Sample sample;
    for (const Member& member : group.members) {
      const Extension& extension = extensions_[member.extension];
      with_place(group.key + "." + extension.text,
                 [&] { add_field(sample, extension, files.read(member.contents).bytes()); });
    }
    sample.set({"__key__", group.key});
    sample.set_origin(group.key + "." + extensions_[group.members[0].extension].text);
    return sample;
  }

  void will_read(const DataFiles& files, std::int64_t index) const {
    for (const Member& member : groups_.at(index).members) {
      files.will_read(member.contents);
    }
  }

 private:
  struct Member {
    std::size_t extension;
    Extent contents;
  };
  struct Group {
    std::string key;
    std::vector<Member> members;
  };

  std::size_t number_of(const std::string& extension) {
    const auto [entry, is_new] = numbers_.emplace(extension, extensions_.size());
    if (is_new) {
      extensions_.push_back(describe(extension));
    }
    return entry->second;
  }

  /// A sample is a run of files with one key. `tar` does not sort, so the runs of a key are joined,
  /// unless one of its files comes again: then nothing tells which run a stray file belongs to.
  void join_runs(std::vector<Group> runs, Records& records) {
    std::unordered_map<std::string, std::vector<std::size_t>> seen;
    std::set<std::string> repeated;
    for (const Group& run : runs) {
      std::vector<std::size_t>& extensions = seen[run.key];
      for (const Member& member : run.members) {
        if (contains(extensions, member.extension)) {
          repeated.insert(run.key);
        } else if (extensions.size() <= max_members) {
          extensions.push_back(member.extension);
        }
      }
    }
    std::unordered_map<std::string, std::size_t> places;
    for (Group& run : runs) {
      const auto [place, is_new] = places.emplace(run.key, groups_.size());
      if (is_new || repeated.contains(run.key)) {
        records.extents.push_back(run.members[0].contents);
        groups_.push_back(std::move(run));
        continue;
      }
      for (const Member& member : run.members) {
        add(groups_[place->second], member);
      }
    }
  }

  /// Files of an unknown kind must be numbered, and not be data sets themselves.
  bool has_one_kind_of_sample() const {
    static const std::set<std::string> containers = {"tar", "tgz", "zip",   "gz",      "zst",
                                                     "csv", "tsv", "jsonl", "parquet", "tfrecord"};
    const Extension& first = extensions_[0];
    const auto is_like_first = [&](const Extension& other) { return other.field == first.field; };
    const auto is_numbered = [](const Group& group) {
      return group.key.find_first_of("0123456789", folder_of(group.key).size()) !=
             std::string::npos;
    };
    return std::ranges::all_of(extensions_, is_like_first) &&
           (first.content != Content::bytes ||
            (!containers.contains(first.text.substr(first.text.rfind('.') + 1)) &&
             std::ranges::all_of(groups_, is_numbered)));
  }

  /// As when only some images have a label, and unlike images beside one table of labels.
  bool has_partners_for_every_field() const {
    std::set<std::string> paired;
    for (const Group& group : groups_) {
      for (const Member& member : group.members) {
        if (group.members.size() > 1) {
          paired.insert(extensions_[member.extension].field);
        }
      }
    }
    return std::ranges::all_of(extensions_,
                               [&](const Extension& one) { return paired.contains(one.field); });
  }

  void add(Group& group, const Member& member) {
    if (contains(group.members, member.extension, &Member::extension)) {
      throw DataError("this file comes twice in a row of files with the key '", group.key,
                      "', so it is unclear where one sample ends; give each sample its own key");
    }
    if (group.members.size() == max_members) {
      throw DataError("this tar is not a WebDataset: more than ", max_members, " files have the ",
                      "key '", group.key, "'; extract it, and open what it holds");
    }
    for (const Member& other : group.members) {
      if (extensions_[other.extension].field == extensions_[member.extension].field) {
        clashing_.insert({other.extension, member.extension});
      }
    }
    group.members.push_back(member);
  }

  std::vector<Group> groups_;
  std::vector<Extension> extensions_;
  std::map<std::string, std::size_t> numbers_;
  std::set<std::size_t> clashing_;
};

DataFlow read_webdataset(const Candidate& candidate) {
  const std::vector<fs::path> shards = shard_files(candidate, ShardFormat::tar);
  Records records;
  const auto index = std::make_shared<Index>();
  for (const fs::path& shard : shards) {
    with_place(shard.string(), [&] { index->scan(records, shard); });
  }
  if (index->empty()) {
    throw DataError(shards.at(0).string(), ": there are no samples in this tar");
  }
  if (candidate.options.format.name == Format::detect && !index->looks_like_webdataset()) {
    throw DataError(shards.at(0).string(), ": this tar is not a WebDataset, in which the files of ",
                    "a sample share a name, as 17.jpg and 17.cls do; extract it, and open what it ",
                    "holds, or use format=\"webdataset\" to read each name as a sample");
  }
  index->name_fields();
  return flow_over<RecordSource>(
      std::move(records),
      [index](const Records& all, std::int64_t at) { return index->read(all.files, at); },
      [index](const Records& all, std::int64_t at) { index->will_read(all.files, at); });
}

}  // namespace

FormatReader webdataset_format() {
  return {.name = "webdataset",
          .takes = FormatReader::both,
          .options = {"split"},
          .fits = has_shards<ShardFormat::tar>,
          .read = read_webdataset,
          .joins_files = true,
          .reason = "it has tar shards"};
}

}  // namespace stoker

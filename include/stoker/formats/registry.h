#pragma once

#include <any>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <typeindex>
#include <vector>

#include "stoker/formats/open.h"

namespace stoker {

/// A file or folder that exists, as it was given to `open`.
class Candidate {
 public:
  Candidate(std::filesystem::path given_path, OpenOptions given_options);

  std::filesystem::path path;
  OpenOptions options;
  bool is_folder;
  /// For a format that `joins_files`, all those of a pattern or a list, among which is `path`.
  /// Otherwise empty.
  std::vector<std::filesystem::path> files;
  /// With those, the files that `split` left out. A reader that numbers the names of classes counts
  /// theirs too, so that all splits agree.
  std::vector<std::filesystem::path> other_splits;

  /// A file's first `count` bytes, or all of a shorter one.
  std::string start(std::size_t count) const;

  /// `find()`, for what is costly to learn and is needed again, by `read` or by another format. It
  /// is called once for each type of result.
  template <typename Find, typename Result = std::invoke_result_t<Find>>
  Result& once(const Find& find) const {
    std::any& result = found_[typeid(Result)];
    return result.has_value() ? std::any_cast<Result&>(result) : result.emplace<Result>(find());
  }

 private:
  mutable std::map<std::type_index, std::any> found_;
};

/// An entry in the registry of formats. Many threads may call its functions at once.
struct FormatReader {
  enum Takes : std::uint8_t { files, folders, both };
  /// What it says about a source that the format fits it.
  enum class Fit : std::uint8_t {
    /// That it is nothing else, as Stoker's own manifests do.
    certain,
    /// That this is one way to read it. If there is another, `open` asks which is meant.
    possible,
    /// Only that it can be read so if nothing else fits, as any text can be read by line. Such
    /// formats are asked from the narrowest to the widest: a list is a table, and that is text.
    general
  };

  /// What the option `format` calls it.
  std::string name;
  Takes takes = files;
  /// The members of OpenOptions that it uses. `open` refuses the others.
  std::vector<std::string> options = {};
  /// Whether the content is in this format. It may throw to refuse what only looks so. It is not
  /// asked when `format` names the format, so `read` checks what it relies on.
  std::function<bool(const Candidate&)> fits;
  std::function<DataFlow(const Candidate&)> read;
  /// Whether `read` takes all the `files` of a pattern or a list at once, as it must to give them
  /// one schema. Otherwise it gets each by itself, and the flows are concatenated.
  bool joins_files = false;
  /// What `fits` looks for, as `stoker info` and errors say it: "it starts as a tar does".
  std::string reason = {};
  Fit fit = Fit::possible;
};

/// Adds a format to `open` in this process, or replaces the one of that name.
void register_format(FormatReader format);

/// The latest first.
std::vector<std::string> format_names();

}  // namespace stoker

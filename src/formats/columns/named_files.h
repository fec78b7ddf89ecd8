#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>

#include "formats/files/media.h"

namespace stoker {

/// Finds the files that the cells of a table name. For one thread.
class NamedFiles {
 public:
  explicit NamedFiles(fs::path root) : root_(std::move(root)) {}

  const fs::path& root() const { return root_; }

  /// The path as the disk spells it, from the root. A cell with a sample's extension is trusted.
  /// Any other must be the name of a sample's file, or the name of just one without its extension.
  std::optional<std::string> find(std::string_view cell);

  /// What the file holds, if the cell names one that exists.
  std::optional<Medium> medium_if_present(std::string_view cell);

 private:
  /// A folder's files by their names without a sample's extension.
  using Stems = std::unordered_multimap<std::string, std::string>;

  std::string as_on_disk(const std::string& path) const;
  const Stems& stems_in(const std::string& folder);

  fs::path root_;
  /// Each folder is listed once, which is far quicker than a try of each extension for each row.
  std::map<std::string, Stems> folders_;
};

}  // namespace stoker

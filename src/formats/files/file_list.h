#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace stoker {

struct ListedFile {
  /// Relative to the root, or absolute.
  std::string path;
  std::int64_t label = 0;
  /// Its line in the list, if there is one.
  std::int64_t line = 0;
};

/// The files of a source, which may be millions. Each path is stored as the end in which it differs
/// from the one before, so that a sorted folder takes about a dozen bytes a file.
class FileList {
 public:
  void add(const ListedFile& file);

  std::int64_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  ListedFile at(std::int64_t index) const;
  void for_each(const std::function<void(const ListedFile&)>& visit) const;

 private:
  /// Each starts with a whole path, which bounds the cost of `at`.
  std::vector<std::string> blocks_;
  std::string last_path_;
  std::int64_t size_ = 0;
};

}  // namespace stoker

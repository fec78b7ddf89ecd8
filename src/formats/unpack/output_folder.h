#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "io/writing/uploads.h"

namespace stoker {

/// A folder that is filled with files under names that cannot be trusted. No file lands outside it
/// or replaces another.
class OutputFolder {
 public:
  /// Throws UsageError unless `folder` is new or empty. `first_file` is made at once, and only one
  /// of several processes can do that. `add` gives no file or folder one of the `reserved` names.
  OutputFolder(fs::path folder, std::string_view first_file, std::vector<std::string> reserved);

  /// Writes a file, under the path `wanted` if that is safe and free, and else under one like it.
  /// Returns that path, which is relative and UTF-8.
  std::string add(std::string_view wanted, const std::vector<Bytes>& pieces);

  std::int64_t files() const { return files_; }
  std::int64_t bytes() const { return bytes_; }

  /// Returns when all files are stored.
  void sync();

 private:
  /// Makes an empty file. Null if the name is taken, or the file system does not allow it.
  std::unique_ptr<File> claim(const std::string& name) const;

  /// These return false in those same cases.
  bool write(const std::string& name, const std::vector<Bytes>& pieces) const;
  bool upload(const std::string& name, const std::vector<Bytes>& pieces);
  void start_upload();

  fs::path folder_;
  std::vector<std::string> reserved_;
  std::int64_t files_ = 0;
  std::int64_t bytes_ = 0;

  /// In an object store, files go in batches, and their names are not asked about.
  std::unique_ptr<Uploads> uploads_;
  std::set<std::string> taken_;
  std::vector<UploadTask> batch_;
  std::size_t batch_bytes_ = 0;
};

}  // namespace stoker

#pragma once

// What the readers of other tools' databases share. Each finds out once where its records lie, and
// from then on reads them by offset, which needs no lock and survives a fork.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "formats/archives/compression.h"
#include "io/file.h"
#include "stoker/data/source.h"

namespace stoker {

inline constexpr std::uint64_t max_record_bytes = std::uint64_t{1} << 30;
inline constexpr std::size_t max_record_fields = 4096;

/// Throws DataError for a size beyond `max_record_bytes`.
void check_record_size(std::uint64_t size);

/// A run of bytes in one of a database's files.
struct Extent {
  std::size_t file = 0;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

/// The files of one database. Offsets into a gzip file count its inflated bytes.
class DataFiles {
 public:
  /// Returns the file's number.
  std::size_t add(const fs::path& path, FileCompression compression = FileCompression::detect);
  /// The same for a file that is open, or for a nameless copy of what it holds.
  std::size_t add(const fs::path& path, std::unique_ptr<File> file);
  /// From now on, each read of this file throws UsageError if the 8 bytes at `offset` have changed.
  void watch(std::size_t file, std::uint64_t offset);

  std::size_t count() const { return entries_.size(); }
  const fs::path& path(std::size_t file) const { return entries_[file].path; }
  std::uint64_t size(std::size_t file) const { return entries_[file].size; }
  void for_each_path(const std::function<void(const fs::path&)>& visit) const {
    std::ranges::for_each(entries_, visit, &Entry::path);
  }

  /// Throws DataError unless the file holds all of `extent`.
  void check(const Extent& extent) const;
  /// Checks the extent and its size before it allocates.
  Array read(const Extent& extent) const;
  /// A hint, which throws nothing.
  void will_read(const Extent& extent) const;

 private:
  struct Entry {
    fs::path path;
    /// Null for a file that is opened for each read.
    std::shared_ptr<File> file;
    std::uint64_t start = 0;
    std::uint64_t size = 0;
    /// An offset, and the number that was there.
    std::optional<std::pair<std::uint64_t, std::uint64_t>> watched = {};
  };

  std::vector<Entry> entries_;
  /// Holds all inflated contents, so that a thousand gzip shards take one descriptor.
  std::shared_ptr<File> inflated_;
};

/// Serves small reads that lie close together from one system call.
class Window {
 public:
  Window(const DataFiles& files, std::size_t file) : files_(files), file_(file) {}

  /// The bytes last until the next call.
  Bytes at(std::uint64_t offset, std::uint64_t size);

 private:
  const DataFiles& files_;
  std::size_t file_;
  std::uint64_t start_ = 0;
  Array held_;
};

struct Records {
  DataFiles files;
  /// In the writer's order, file after file.
  std::vector<Extent> extents = {};
  /// What follows each extent and is read with it, as a checksum is.
  std::uint64_t trailer_size = 0;

  std::int64_t size() const { return std::ssize(extents); }
  Array read(std::int64_t index) const { return files.read(extents.at(index)); }
  /// The file, and the record's number in it.
  std::string place(std::int64_t index) const;
};

class RecordSource final : public Source {
 public:
  /// Makes a sample of one record. Many threads call it at once.
  using Decode = std::function<Sample(const Records& records, std::int64_t index)>;

  /// Hints at what that reads, if it is more than the record's extent.
  using Announce = std::function<void(const Records& records, std::int64_t index)>;

  RecordSource(Records records, Decode decode, Announce announce = {})
      : records_(std::move(records)), decode_(std::move(decode)), announce_(std::move(announce)) {}

  std::int64_t size() const override { return records_.size(); }
  Sample read(std::int64_t index, Context& /*context*/) const override {
    return decode_(records_, index);
  }
  void will_read(std::int64_t begin, std::int64_t end) const override;
  std::string place(std::int64_t index) const override { return records_.place(index); }
  /// Covers the size of every record, and the contents of a few that are spread over the set. The
  /// stamp adds each file's size and time of change.
  std::string fingerprint() const override;
  std::string stamp() const override;

 private:
  Records records_;
  Decode decode_;
  Announce announce_;
};

/// Throws UsageError if names were given for records that have their own.
void refuse_fields(const std::vector<std::string>& fields);

}  // namespace stoker

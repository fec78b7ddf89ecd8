#pragma once

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "io/file.h"
#include "stoker/pack/pack.h"

namespace stoker {

/// Reads a pack's records, each with two reads: its entry in the shard's index, and the record.
/// Neither is kept, so opening takes no time and memory does not grow with the pack.
class PackSource final : public Source, public std::enable_shared_from_this<PackSource> {
 public:
  PackSource(fs::path folder, PackInfo info);

  std::int64_t size() const override { return starts_.back(); }
  Sample read(std::int64_t index, Context& context) const override;
  Sample glance(std::int64_t index, Context& context) const override;
  void will_read(std::int64_t begin, std::int64_t end) const override;
  void will_read_each(std::span<const std::int64_t> indices) const override;
  std::string place(std::int64_t index) const override;
  std::vector<std::string> classes() const override { return info_.classes; }
  std::string fingerprint() const override { return info_.checksum(); }

 private:
  std::size_t shard_of(std::int64_t index) const;
  /// A shard that does not stay open is opened in `temporary`.
  const File& file_of(std::size_t shard, std::optional<File>& temporary) const;
  /// Where in its shard's file a record's index entry is.
  std::uint64_t entry_of(std::size_t shard, std::int64_t index) const;
  void will_read_entries(std::span<const std::int64_t> indices) const;
  /// Where in its shard's file a record starts and ends.
  std::array<std::uint64_t, 2> bounds_of(const File& file, std::size_t shard,
                                         std::int64_t index) const;

  fs::path folder_;
  PackInfo info_;
  /// The first record of each shard, and then the record count.
  std::vector<std::int64_t> starts_;
  /// The shards that stay open. The rest, in a pack of very many, are opened for each read.
  std::vector<std::unique_ptr<const File>> files_;
};

/// A flow over a pack's records. Each is checked against its checksums whenever it is read.
DataFlow open_pack(const fs::path& path);

/// Throws unless a shard's file is there, with the size that the manifest gives it.
void check_shard_size(const fs::path& folder, const ShardInfo& shard);

}  // namespace stoker

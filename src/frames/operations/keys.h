#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "frames/columns/scalars.h"

namespace stoker::frames {

/// Numbers the different values of some columns, from 0 in the order in which they turn up.
class Keys {
 public:
  /// Throws UsageError for a column that is missing, or whose values are lists or structs.
  Keys(const ChunkStream& source, const std::vector<std::string>& names);

  std::int64_t group_of(const Chunk& chunk, std::int64_t row);
  std::int64_t count() const { return std::ssize(encoded_); }

  /// The columns' own types, except that dictionaries and views become plain values.
  const std::vector<ColumnType>& schema() const { return schema_; }
  /// The values of the groups `begin` to `end`.
  std::vector<Column> write(std::int64_t begin, std::int64_t end) const;

  /// "id = 17, name = 'a'", for errors.
  std::string describe(const Chunk& chunk, std::int64_t row) const;
  std::string describe(std::int64_t group) const;

 private:
  using Values = std::vector<std::optional<std::string_view>>;

  void encode(const Chunk& chunk, std::int64_t row, std::string& output) const;
  std::string describe_encoded(std::string_view encoded) const;

  std::vector<std::size_t> indices_;
  std::vector<Scalars> readers_;
  std::vector<ColumnType> schema_;
  std::unordered_map<std::string, std::int64_t> groups_;
  /// The keys of `groups_`, by group.
  std::vector<const std::string*> encoded_;
  std::string scratch_;
};

}  // namespace stoker::frames

#include "pack/lengths.h"

#include <algorithm>
#include <utility>

#include "base/encoding/checksum.h"
#include "base/lists.h"
#include "pack/shard_index.h"
#include "pack/token_part.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

auto find_lengths(const ShardInfo& shard, const std::string& field) {
  return std::ranges::find(shard.lengths, field, &LengthsInfo::field);
}

std::uint64_t lengths_offset(const ShardInfo& shard, const std::string& field) {
  const auto tables_from_here = shard.lengths.end() - find_lengths(shard, field);
  return ShardIndex(shard).entry_of(0) - tables_from_here * lengths_size(shard);
}

}  // namespace

void LengthsWriter::add(const Sample& sample, const std::vector<FieldInfo>& fields) {
  if (std::exchange(is_first_, false) && has_token_field(fields)) {
    for (const FieldInfo& field : fields) {
      by_field_.try_emplace(field.name);
    }
  }
  for (auto entry = by_field_.begin(); entry != by_field_.end();) {
    const Array* sequence = sequence_in(sample.field(entry->first));
    if (sequence != nullptr && std::in_range<std::uint32_t>(sequence->shape()[0])) {
      entry++->second.push_back(static_cast<std::uint32_t>(sequence->shape()[0]));
    } else {
      entry = by_field_.erase(entry);
    }
  }
}

std::vector<LengthsInfo> LengthsWriter::finish(std::vector<std::uint8_t>& output) const {
  std::vector<LengthsInfo> tables;
  for (const auto& [field, lengths] : by_field_) {
    const Bytes table = memory_of(lengths.data(), lengths.size());
    append_all(output, table);
    output.resize(output.size() + pack_format::padded(table.size()) - table.size());
    tables.push_back({field, to_hex(checksum(table))});
  }
  return tables;
}

std::uint64_t lengths_size(const ShardInfo& shard) {
  return pack_format::padded(shard.records * sizeof(std::uint32_t));
}

bool has_lengths(const ShardInfo& shard, const std::string& field) {
  return find_lengths(shard, field) != shard.lengths.end();
}

void will_read_lengths(const File& file, const ShardInfo& shard, const std::string& field) {
  file.will_read(lengths_offset(shard, field), lengths_size(shard));
}

void read_lengths(const File& file, const ShardInfo& shard, const std::string& field,
                  std::span<std::uint32_t> lengths) {
  const std::span<std::uint8_t> table = memory_of(lengths.data(), lengths.size());
  with_place(file.path().string(), [&] {
    file.read_at(lengths_offset(shard, field), table);
    if (to_hex(checksum(table)) != find_lengths(shard, field)->checksum) {
      throw DataError("damaged: the checksum of the lengths of '", field, "' does not match");
    }
  });
}

}  // namespace stoker

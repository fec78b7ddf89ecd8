#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "base/encoding/bytes.h"
#include "pack/format.h"
#include "stoker/pack/pack.h"

namespace stoker {

/// Notes a sample's encodings and types in `fields`, or if that is empty takes its fields from it.
/// Throws DataError, changing nothing, if the sample has other fields or kinds.
void admit_sample(const Sample& sample, std::vector<FieldInfo>& fields);

/// Appends an admitted sample to `output`, as record `number` of its shard. The fields named in
/// `compress` get zstd where that helps, which is noted in `fields`.
void encode_record(const Sample& sample, std::vector<FieldInfo>& fields,
                   const std::vector<std::string>& compress, std::uint64_t number,
                   std::vector<std::uint8_t>& output);

/// For a record whose memory is not filled yet, and whose image files may be left unread.
struct PartialRead {
  /// Fills a range of the record.
  std::function<void(std::uint64_t offset, std::uint64_t size)> fetch;
  /// Gives the value of an image field whose part starts at `offset`, or null to have it read.
  std::function<std::shared_ptr<const Encoded>(
      const FieldInfo& field, const pack_format::PartEntry& entry, std::uint64_t offset)>
      defer;
};

/// Throws DataError unless a part, with its padding, has the entry's checksum. `field` is null for
/// the file name.
void check_part(Bytes padded_part, const pack_format::PartEntry& entry, const FieldInfo* field);

/// Checks a record's checksums and structure, and returns its sample, whose arrays and images
/// share the memory of `record`.
Sample decode_record(const Array& record, const std::vector<FieldInfo>& fields,
                     std::uint64_t number, const PartialRead* partial = nullptr);

}  // namespace stoker

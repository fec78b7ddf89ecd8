#pragma once

#include <cstdint>
#include <functional>
#include <vector>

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

/// For a record whose memory is not filled yet, and whose image files are not to be read.
struct PartialRead {
  /// Fills a range of the record.
  std::function<void(std::uint64_t offset, std::uint64_t size)> fetch;
  /// Gives the value of an image field.
  std::function<std::shared_ptr<const Encoded>(const std::string& field)> defer;
};

/// Checks a record's checksums and structure, and returns its sample, whose arrays and images
/// share the memory of `record`.
Sample decode_record(const Array& record, const std::vector<FieldInfo>& fields,
                     std::uint64_t number, const PartialRead* partial = nullptr);

}  // namespace stoker

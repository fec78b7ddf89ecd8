#pragma once

#include <cstdint>
#include <vector>

#include "stoker/pack/pack.h"

namespace stoker {

/// Notes a sample's encodings and types in `fields`, or if that is empty takes its fields from it.
/// Throws DataError, changing nothing, if the sample has other fields or kinds.
void admit_sample(const Sample& sample, std::vector<FieldInfo>& fields);

/// Appends an admitted sample to `output`, as record `number` of its shard.
void encode_record(const Sample& sample, const std::vector<FieldInfo>& fields, std::uint64_t number,
                   std::vector<std::uint8_t>& output);

/// Checks a record's checksums and structure, and returns its sample, whose arrays and images
/// share the memory of `record`.
Sample decode_record(const Array& record, const std::vector<FieldInfo>& fields,
                     std::uint64_t number);

}  // namespace stoker

#include "pack/sparing_read.h"

#include <algorithm>

#include "base/lists.h"
#include "image/codecs/coefficients/coefficient_file.h"
#include "pack/record.h"

namespace stoker {
namespace {

std::shared_ptr<const Encoded> unread_image(const std::shared_ptr<const File>& shard,
                                            std::uint64_t start, const FieldInfo& field,
                                            const pack_format::PartEntry& entry) {
  const auto fetch = [=](std::size_t offset, std::span<std::uint8_t> bytes) {
    shard->read_at(start + offset, bytes);
  };
  const auto read_all = [=] {
    const Array part(byte_type(pack_format::padded(entry.size)));
    fetch(0, part.bytes());
    check_part(part.bytes(), entry, &field);
    return part.view(byte_type(entry.size));
  };
  return std::make_shared<image::UnreadCoefficientFile>(
      image::coefficients::Unread{entry.size, fetch}, read_all);
}

}  // namespace

bool suits_sparing_reads(const fs::path& folder, const std::vector<FieldInfo>& fields) {
  const std::string name(pack_format::encoding_names.at(
      static_cast<std::size_t>(pack_format::Encoding::jpeg_coefficients) - 1));
  return file_system_of(folder) == local_volume() &&
         std::ranges::any_of(fields,
                             [&](const FieldInfo& one) { return contains(one.encodings, name); });
}

Sample read_sparingly(const std::shared_ptr<const File>& shard, std::uint64_t begin,
                      const Array& record, const std::vector<FieldInfo>& fields,
                      std::uint64_t number) {
  const auto fetch = [&](std::uint64_t offset, std::uint64_t size) {
    shard->read_at(begin + offset, record.bytes().subspan(offset, size));
  };
  const auto defer = [&](const FieldInfo& field, const pack_format::PartEntry& entry,
                         std::uint64_t offset) {
    const bool suits =
        entry.encoding == pack_format::Encoding::jpeg_coefficients && field.kind == Kind::image;
    return suits ? unread_image(shard, begin + offset, field, entry) : nullptr;
  };
  const PartialRead partial{fetch, defer};
  return decode_record(record, fields, number, &partial);
}

}  // namespace stoker

#include "pack/record.h"

#include <algorithm>
#include <cstring>

#include "base/checksum.h"
#include "base/text.h"
#include "pack/format.h"
#include "stoker/base/error.h"
#include "stoker/image/codec.h"

namespace stoker {
namespace {

using pack_format::Encoding;
using pack_format::padded;
using pack_format::PartEntry;
using pack_format::RecordHeader;

Encoding encoding_of(const Field& field) {
  if (field.encoded() != nullptr) {
    return Encoding::image_file;
  }
  if (std::holds_alternative<std::vector<std::string>>(field.value) ||
      std::holds_alternative<std::vector<Array>>(field.value)) {
    throw DataError("field '", field.name,
                    "' is a list of strings or arrays, which a pack cannot store");
  }
  return std::holds_alternative<Array>(field.value) ? Encoding::array : Encoding::string;
}

std::string type_text(const Field& field) {
  const auto* array = std::get_if<Array>(&field.value);
  return array == nullptr ? "" : concat(array->type());
}

template <typename Fields>
std::string list_with_kinds(const Fields& fields) {
  std::vector<std::string> texts;
  texts.reserve(fields.size());
  for (const auto& field : fields) {
    texts.push_back(concat("'", field.name, "' (", name_of(field.kind), ")"));
  }
  return join(texts, ", ");
}

std::vector<FieldInfo> first_fields(const Sample& sample) {
  if (sample.fields().empty() || sample.fields().size() >= pack_format::origin_field) {
    throw DataError("a sample with ", sample.fields().size(), " fields cannot be packed");
  }
  std::vector<FieldInfo> fields;
  for (const Field& field : sample.fields()) {
    if (to_utf8(field.name) != field.name) {
      throw DataError("the name of field '", to_utf8(field.name), "' is not UTF-8");
    }
    fields.push_back({field.name, field.kind, {}, type_text(field)});
  }
  return fields;
}

std::uint64_t table_size(std::uint64_t part_count) {
  return sizeof(RecordHeader) + part_count * sizeof(PartEntry);
}

std::uint64_t table_checksum(const std::uint8_t* record, std::uint64_t part_count,
                             std::uint64_t number) {
  const Bytes table(record, table_size(part_count));
  return checksum(table.subspan(sizeof(RecordHeader::table_checksum)), number);
}

/// Appends a part made of two pieces, and completes its entry.
PartEntry append_part(PartEntry entry, Bytes head, Bytes body, std::vector<std::uint8_t>& output) {
  const std::size_t start = output.size();
  entry.size = head.size() + body.size();
  output.insert(output.end(), head.begin(), head.end());
  output.insert(output.end(), body.begin(), body.end());
  output.resize(start + padded(entry.size));
  entry.checksum = checksum(Bytes(output).subspan(start));
  return entry;
}

PartEntry append_value(const Field& field, std::uint16_t number,
                       std::vector<std::uint8_t>& output) {
  PartEntry entry{number, encoding_of(field)};
  if (const auto* array = std::get_if<Array>(&field.value)) {
    const std::span<const std::int64_t> extents = array->shape().extents();
    entry.detail = {static_cast<std::uint8_t>(array->dtype()),
                    static_cast<std::uint8_t>(extents.size()),
                    static_cast<std::uint8_t>(array->type().layout), 0};
    return append_part(entry, memory_of(extents.data(), extents.size()), array->bytes(), output);
  }
  const Encoded* encoded = field.encoded();
  return append_part(
      entry, {},
      encoded != nullptr ? encoded->bytes() : bytes_of(std::get<std::string>(field.value)), output);
}

Array decode_array(const PartEntry& entry, const Array& part) {
  const auto [dtype, rank, layout, unused] = entry.detail;
  const std::size_t extents_size = rank * sizeof(std::int64_t);
  if (extents_size > entry.size || layout > 1 || (layout == 1 && rank < 3)) {
    throw DataError("an array's description is invalid");
  }
  const ArrayType type{static_cast<DType>(dtype),
                       Shape(part.view({DType::int64, {rank}}).values<std::int64_t>()),
                       static_cast<Layout>(layout)};
  if (type.byte_size() != entry.size - extents_size) {
    throw DataError("an array of ", type, " is stored in ", entry.size - extents_size, " bytes");
  }
  return part.view(type, extents_size);
}

Field decode_field(const FieldInfo& field, const PartEntry& entry, const Array& part) {
  const bool is_string = field.kind == Kind::text || field.kind == Kind::bytes;
  if (entry.encoding == Encoding::array && !is_string) {
    return {field.name, decode_array(entry, part), field.kind};
  }
  if (entry.encoding == Encoding::string && is_string) {
    return {field.name, std::string(text_of(part.bytes())), field.kind};
  }
  if (entry.encoding == Encoding::image_file && field.kind == Kind::image) {
    return {field.name, image::from_bytes(part), field.kind};
  }
  if (entry.encoding == Encoding::image_file && field.kind == Kind::mask) {
    return {field.name, image::mask_from_bytes(part), field.kind};
  }
  throw DataError("field '", field.name, "' cannot have encoding ",
                  static_cast<int>(entry.encoding));
}

std::uint32_t checked_part_count(Bytes record, std::uint64_t number) {
  const auto header =
      record.size() < sizeof(RecordHeader) ? RecordHeader{} : load<RecordHeader>(record.data());
  if (table_size(header.part_count) > record.size() ||
      table_checksum(record.data(), header.part_count, number) != header.table_checksum) {
    throw DataError("damaged: the checksum of its table of parts does not match");
  }
  return header.part_count;
}

}  // namespace

void admit_sample(const Sample& sample, std::vector<FieldInfo>& fields) {
  std::ranges::for_each(sample.fields(), encoding_of);
  if (fields.empty()) {
    fields = first_fields(sample);
  }
  const auto is_in_sample = [&](const FieldInfo& info) {
    const Field* field = sample.find(info.name);
    return field != nullptr && field->kind == info.kind;
  };
  if (sample.fields().size() != fields.size() || !std::ranges::all_of(fields, is_in_sample)) {
    throw DataError("its fields are ", list_with_kinds(sample.fields()), ", but the pack's are ",
                    list_with_kinds(fields));
  }
  for (FieldInfo& info : fields) {
    const Field& field = sample.field(info.name);
    const std::string_view encoding =
        pack_format::encoding_names.at(static_cast<std::size_t>(encoding_of(field)) - 1);
    if (std::ranges::count(info.encodings, encoding) == 0) {
      info.encodings.emplace_back(encoding);
    }
    if (!info.type.empty() && info.type != type_text(field)) {
      info.type.clear();
    }
  }
}

void encode_record(const Sample& sample, const std::vector<FieldInfo>& fields, std::uint64_t number,
                   std::vector<std::uint8_t>& output) {
  RecordHeader header;
  header.part_count = fields.size() + (sample.origin().empty() ? 0 : 1);
  const std::size_t start = output.size();
  output.resize(start + table_size(header.part_count));
  for (std::uint16_t part = 0; part < header.part_count; ++part) {  // NOLINT(*-small-loop-variable)
    const PartEntry entry = part < fields.size()
                                ? append_value(sample.field(fields[part].name), part, output)
                                : append_part({pack_format::origin_field, Encoding::string}, {},
                                              bytes_of(sample.origin()), output);
    std::memcpy(&output[start + table_size(part)], &entry, sizeof(entry));
  }
  std::memcpy(&output[start], &header, sizeof(header));
  header.table_checksum = table_checksum(&output[start], header.part_count, number);
  std::memcpy(&output[start], &header, sizeof(header));
}

Sample decode_record(const Array& record, const std::vector<FieldInfo>& fields,
                     std::uint64_t number, const PartialRead* partial) {
  const Bytes bytes = record.bytes();
  if (partial != nullptr) {
    partial->fetch(0, sizeof(RecordHeader));
    const std::uint64_t table = table_size(load<RecordHeader>(bytes.data()).part_count);
    partial->fetch(0, std::min<std::uint64_t>(table, bytes.size()));
  }
  const std::uint32_t part_count = checked_part_count(bytes, number);
  Sample sample;
  sample.fields().reserve(fields.size());
  std::uint64_t offset = table_size(part_count);
  for (std::uint32_t index = 0; index < part_count; ++index) {
    const auto entry = load<PartEntry>(&bytes[table_size(index)]);
    const bool is_origin = entry.field == pack_format::origin_field;
    if (entry.size > bytes.size() || padded(entry.size) > bytes.size() - offset ||
        !(is_origin || (entry.field == sample.fields().size() && entry.field < fields.size()))) {
      throw DataError("damaged: part ", index, " does not fit the record");
    }
    if (partial != nullptr && !is_origin && entry.encoding == Encoding::image_file) {
      sample.fields().emplace_back(fields[entry.field].name,
                                   partial->defer(fields[entry.field].name),
                                   fields[entry.field].kind);
      offset += padded(entry.size);
      continue;
    }
    if (partial != nullptr) {
      partial->fetch(offset, padded(entry.size));
    }
    if (checksum(bytes.subspan(offset, padded(entry.size))) != entry.checksum) {
      throw DataError(
          "damaged: the checksum of ",
          is_origin ? "its file name" : concat("field '", fields[entry.field].name, "'"),
          " does not match");
    }
    if (is_origin) {
      sample.set_origin(std::string(text_of(bytes.subspan(offset, entry.size))));
    } else {
      const Array part = record.view(byte_type(entry.size), offset);
      sample.fields().push_back(decode_field(fields[entry.field], entry, part));
    }
    offset += padded(entry.size);
  }
  if (offset != bytes.size() || sample.fields().size() != fields.size()) {
    throw DataError("damaged: its parts do not fill the record");
  }
  return sample;
}

}  // namespace stoker

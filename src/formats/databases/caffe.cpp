// A Caffe record is a Datum message: an image file, or numbers as channels x height x width.

#include "base/lists.h"
#include "formats/databases/database_readers.h"
#include "formats/records/foreign_fields.h"
#include "formats/records/protobuf.h"

namespace stoker {
namespace {

enum DatumField : std::uint8_t {
  channels_field = 1,
  height_field = 2,
  width_field = 3,
  data_field = 4,
  label_field = 5,
  float_data_field = 6,
  encoded_field = 7,
};

struct Datum {
  std::array<std::int64_t, 3> extents{};
  std::string_view data;
  std::vector<float> floats;
  std::int64_t label = 0;
  bool is_encoded = false;
};

Datum parse_datum(Bytes record) {
  Datum datum;
  for (Message message(text_of(record)); message.next();) {
    switch (message.number()) {
      case channels_field:
      case height_field:
      case width_field:
        datum.extents.at(message.number() - channels_field) = message.integer();
        break;
      case data_field:
        datum.data = message.bytes();
        break;
      case label_field:
        datum.label = message.integer();
        break;
      case float_data_field:
        message.append_to(datum.floats);
        break;
      case encoded_field:
        datum.is_encoded = message.integer() != 0;
        break;
      default:
        // Forks of Caffe keep their labels in such fields, so skipping them would give label 0.
        throw DataError("field ", message.number(), " is not part of Caffe's Datum");
    }
  }
  return datum;
}

/// From planes in OpenCV's order, BGR and perhaps alpha, to RGB pixels.
Array interleaved(Bytes planes, const Shape& shape) {
  const std::int64_t channels = shape[0];
  const std::int64_t area = shape[1] * shape[2];
  Array pixels({DType::uint8, {shape[1], shape[2], channels}});
  for (std::int64_t channel = 0; channel < channels; ++channel) {
    const std::int64_t plane = channels >= 3 && channel < 3 ? 2 - channel : channel;
    const std::uint8_t* input = planes.data() + plane * area;
    std::uint8_t* output = pixels.data() + channel;
    for (std::int64_t at = 0; at < area; ++at) {
      output[at * channels] = input[at];
    }
  }
  return pixels;
}

Field field_of(const Datum& datum) {
  if (datum.is_encoded) {
    return image_field("image", datum.data);
  }
  const Shape shape(datum.extents);
  const std::int64_t count = datum.data.empty() ? std::ssize(datum.floats) : std::ssize(datum.data);
  if (count != shape.element_count() || count == 0) {
    throw DataError("a Datum of the shape ", shape, " holds ", count, " values");
  }
  if (datum.data.empty()) {
    return {"data", Array::of(datum.floats, shape)};
  }
  if (shape[0] == 1 || shape[0] == 3 || shape[0] == 4) {
    return {"image", interleaved(bytes_of(datum.data), shape)};
  }
  return {"data", Array::from_bytes({DType::uint8, shape}, datum.data.data(), count)};
}

/// Caffe's tools make keys such as "00000017_cats/a.jpg".
std::string file_name_in(const std::string& key) {
  const std::size_t end = key.find_first_not_of("0123456789");
  return end != 0 && end != std::string::npos && key[end] == '_' ? key.substr(end + 1) : "";
}

}  // namespace

bool is_caffe_datum(Bytes record) {
  try {
    const Datum datum = parse_datum(record);
    return !datum.data.empty() || !datum.floats.empty();
  } catch (const DataError&) {
    return false;
  }
}

std::shared_ptr<const Source> read_caffe(DataFiles files, std::vector<LmdbEntry> entries) {
  sort_by_number(entries);
  Records records{std::move(files), list_of(entries, &LmdbEntry::value)};
  auto origins = list_of(entries, [](const LmdbEntry& entry) { return file_name_in(entry.key); });
  return std::make_shared<RecordSource>(
      std::move(records), [origins = std::move(origins)](const Records& all, std::int64_t index) {
        const Array record = all.read(index);
        const Datum datum = parse_datum(record.bytes());
        Sample sample{field_of(datum), {"label", datum.label}};
        sample.set_origin(origins[index]);
        return sample;
      });
}

}  // namespace stoker

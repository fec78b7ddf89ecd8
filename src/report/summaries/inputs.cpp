// A batch's fields and first samples, as the page shows them.
#include <algorithm>
#include <iomanip>

#include "base/encoding/text.h"
#include "base/lists.h"
#include "base/numbers.h"
#include "data/rows.h"
#include "image/preview/overlay.h"
#include "report/files/entries.h"
#include "report/log/valid_text.h"
#include "report/summaries/pictures.h"

namespace stoker::reporting {
namespace {

constexpr std::int64_t most_samples = 16;
constexpr std::size_t most_pictures_of_sample = 4;
constexpr int picture_side = 128;
constexpr std::int64_t most_numbers = 12;
constexpr std::size_t most_caption_bytes = 300;

/// Also for an array that was not declared an image, if it has the shape that ToTensor gives.
bool is_picture(const Field& field) {
  const auto* array = std::get_if<Array>(&field.value);
  if (array == nullptr || field.kind != Kind::array) {
    return array != nullptr && field.kind == Kind::image;
  }
  const Shape& shape = array->shape();
  return shape.rank() == 3 && (shape[0] == 1 || shape[0] == 3) && std::min(shape[1], shape[2]) >= 8;
}

Json pictures_of(Sample sample, const std::vector<std::string>& classes) {
  for (Field& field : sample.fields()) {
    if (auto* array = std::get_if<Array>(&field.value)) {
      *array = widened(*array);
    }
  }
  Json pictures = Json::object();
  for (const Field& field : sample.fields()) {
    if (is_picture(field) && pictures.size() < most_pictures_of_sample) {
      try {
        pictures[field.name] =
            photo_address(image::draw_sample(sample, field, picture_side, classes));
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
        // Such as an image of many channels. The page shows its numbers instead.
      }
    }
  }
  return pictures;
}

std::string number_text(const Array& array, std::int64_t at) {
  // A double would lose the end of a large identifier.
  if (array.dtype() == DType::int64) {
    return std::to_string(array.values<std::int64_t>()[at]);
  }
  const double value = number_at(array, at);
  return is_floating(array.dtype()) ? concat(std::setprecision(4), value) : format_fixed(value, 0);
}

std::string value_text(const Field& field, const std::vector<std::string>& classes) {
  if (const auto* text = std::get_if<std::string>(&field.value)) {
    return field.kind == Kind::bytes ? format_bytes(std::ssize(*text))
                                     : shortened(*text, most_caption_bytes);
  }
  if (!std::holds_alternative<Array>(field.value)) {
    return field.object() != nullptr ? field.object()->type_name() : "list";
  }
  const Array& array = std::get<Array>(field.value);
  const std::int64_t count = array.shape().element_count();
  if (field.name == "label" && array.type() == ArrayType{DType::int64, {}}) {
    return image::class_name(array.item<std::int64_t>(), classes);
  }
  if (field.name == "label" && is_floating(array.dtype()) && count == std::ssize(classes)) {
    std::vector<std::string> shares;
    for (std::int64_t label = 0; label < count; ++label) {
      if (const double share = number_at(array, label); share >= 0.05) {
        shares.push_back(concat(format_fixed(100 * share, 0), "% ", classes[label]));
      }
    }
    return shortened(join(shares, ", "), most_caption_bytes);
  }
  std::vector<std::string> numbers;
  for (std::int64_t at = 0; at < std::min(count, most_numbers); ++at) {
    numbers.push_back(number_text(array, at));
  }
  return join(numbers, ", ") + (count > most_numbers ? ", …" : "");
}

Json field_json(const Field& field) {
  Json json = {{"name", field.name}, {"kind", name_of(field.kind)}};
  if (const auto* array = std::get_if<Array>(&field.value)) {
    json["type"] = concat(array->type());
    json["histogram"] = histogram_json(Histogram::of(*array));
  } else if (const auto rows = row_count(field)) {
    json["type"] = concat("list of ", *rows);
  }
  return json;
}

}  // namespace

Json inputs_entry(const Batch& batch, const std::vector<std::string>& classes) {
  Json fields = list_of(batch.fields(), field_json);
  Json samples = Json::array();
  for (std::int64_t row = 0; row < std::min(batch.count(), most_samples); ++row) {
    const Sample sample = sample_at(batch, row);
    const Json pictures = pictures_of(sample, classes);
    Json& cells = samples.emplace_back(Json::array());
    for (const Field& field : sample.fields()) {
      Json& cell = cells.emplace_back(Json{{"name", field.name}, {"kind", name_of(field.kind)}});
      if (pictures.contains(field.name)) {
        cell["picture"] = pictures[field.name];
      } else {
        cell["text"] = value_text(field, classes);
      }
    }
  }
  return {{"kind", "inputs"}, {"fields", std::move(fields)}, {"samples", std::move(samples)}};
}

}  // namespace stoker::reporting

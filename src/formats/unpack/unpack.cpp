#include "stoker/formats/unpack.h"

#include <algorithm>
#include <cmath>
#include <iomanip>

#include "base/encoding/json.h"
#include "base/encoding/text.h"
#include "base/encoding/unicode.h"
#include "base/progress_bar.h"
#include "base/values/elements.h"
#include "base/values/objects.h"
#include "base/values/picture.h"
#include "data/outline.h"
#include "formats/arrays/npy.h"
#include "formats/files/media.h"
#include "formats/unpack/output_folder.h"
#include "formats/unpack/unpacked.h"
#include "image/codecs/decoder.h"
#include "pack/format.h"
#include "stoker/formats/open.h"
#include "stoker/image/codec.h"

namespace stoker {
namespace {

/// Pixels on their way from the flow's threads, which compress them, to the one that writes.
class Png final : public Encoded {
 public:
  explicit Png(const Array& pixels) : pixels_(pixels), file_(image::encode_png(pixels)) {}

  Array decode() const override { return pixels_.copy(); }
  Shape shape() const override { return pixels_.shape(); }
  Bytes bytes() const override { return bytes_of(file_); }

  /// Whether any reader gets these same numbers from a PNG.
  static bool suits(const Array& array) {
    const Shape& shape = array.shape();
    return array.dtype() == DType::uint8 && array.type().layout == Layout::row_major &&
           shape.element_count() > 0 &&
           (shape.rank() == 2 || (shape.rank() == 3 && (shape[2] == 1 || shape[2] == 3)));
  }

 private:
  Array pixels_;
  std::string file_;
};

class EncodePixels final : public Operation {
 public:
  void apply(Sample& sample, Context& /*context*/) const override {
    refuse_objects(sample);
    for (Field& field : sample.fields()) {
      if (field.encoded() != nullptr && dynamic_cast<const Picture*>(field.encoded()) == nullptr) {
        field.value = field.encoded()->decode();
      }
      if (const Encoded* file = field.encoded()) {
        file->bytes();  // A file that has to be made is made here, by the flow's threads.
      }
      const auto* array = std::get_if<Array>(&field.value);
      if ((field.kind == Kind::image || field.kind == Kind::mask) && array != nullptr &&
          Png::suits(*array)) {
        field.value = std::make_shared<const Png>(*array);
      }
    }
  }
  std::string describe() const override { return "encode pixels"; }
};

/// Null unless the array is one number that JSON holds exactly.
Json number_in(const Array& array) {
  Json number;
  if (array.shape().rank() == 0 && array.dtype() != DType::float16 &&
      array.dtype() != DType::bfloat16) {
    with_element_type(array.dtype(), [&]<typename T>(T /*zero*/) {
      if (std::isfinite(static_cast<double>(array.item<T>()))) {
        number = array.item<T>();
      }
    });
  }
  return number;
}

std::string extension_for(Bytes image_file) {
  std::string format = lower_case(image::format_of(image_file));
  std::erase(format, ' ');
  if (format.empty()) {
    return ".bin";
  }
  return format == "jpeg" ? ".jpg" : "." + format;
}

/// Stores values. Each function returns the form, with the value or its path added.
class ValueWriter {
 public:
  /// Files are called `stem` and their extension. An image file keeps `whole_name`, if it is given.
  ValueWriter(OutputFolder& folder, std::string stem, std::string whole_name = {})
      : folder_(folder), stem_(std::move(stem)), whole_name_(std::move(whole_name)) {}

  Json write(const Field& field) const {
    if (const Encoded* encoded = field.encoded()) {
      return write(*encoded, field.kind);
    }
    if (const auto* array = std::get_if<Array>(&field.value)) {
      return write(*array, field.kind);
    }
    if (const auto* string = std::get_if<std::string>(&field.value)) {
      return write(*string, field.kind);
    }
    const auto* arrays = std::get_if<std::vector<Array>>(&field.value);
    return arrays != nullptr
               ? write_list(*arrays, field.kind)
               : write_list(std::get<std::vector<std::string>>(field.value), field.kind);
  }

 private:
  Json write(const Encoded& encoded, Kind /*kind*/) const {
    if (dynamic_cast<const Png*>(&encoded) != nullptr) {
      const Shape shape = encoded.shape();
      return {{"type", unpacked::png},
              {"channels", shape.rank() == 3 ? shape[2] : 0},
              {"value", folder_.add(stem_ + ".png", {encoded.bytes()})}};
    }
    const std::string name =
        whole_name_.empty() ? stem_ + extension_for(encoded.bytes()) : whole_name_;
    return {{"type", unpacked::file}, {"value", folder_.add(name, {encoded.bytes()})}};
  }

  Json write(const Array& array, Kind /*kind*/) const {
    if (const Json number = number_in(array); !number.is_null()) {
      return {{"type", unpacked::number}, {"dtype", name_of(array.dtype())}, {"value", number}};
    }
    Json form = {{"type", unpacked::npy}};
    ArrayType type{array.dtype(), array.shape()};
    if (array.dtype() == DType::bfloat16) {
      form["bfloat16"] = true;
      type.dtype = DType::uint16;
    }
    if (array.type().layout == Layout::channels_last) {
      form["channels_last"] = true;
      std::vector<std::int64_t> extents(type.shape.extents().begin(), type.shape.extents().end());
      std::rotate(extents.end() - 3, extents.end() - 2, extents.end());
      type.shape = Shape(extents);
    }
    form["value"] = folder_.add(stem_ + ".npy", {bytes_of(npy_header(type)), array.bytes()});
    return form;
  }

  Json write(const std::string& string, Kind kind) const {
    if (kind == Kind::text && is_utf8(string)) {
      return {{"type", unpacked::text}, {"value", string}};
    }
    const std::string name = stem_ + (kind == Kind::text ? ".txt" : ".bin");
    return {{"type", unpacked::file}, {"value", folder_.add(name, {bytes_of(string)})}};
  }

  template <typename T>
  Json write_list(const std::vector<T>& values, Kind kind) const {
    Json list = Json::array();
    for (const T& value : values) {
      list.push_back(ValueWriter(folder_, concat(stem_, "-", list.size())).write(value, kind));
    }
    return {{"type", unpacked::list}, {"value", list}};
  }

  OutputFolder& folder_;
  std::string stem_;
  std::string whole_name_;
};

/// The field that a sample's origin was the file of: its first image, or else its first array.
const Field* main_field(const Sample& sample) {
  const std::vector<Field>& fields = sample.fields();
  auto found = std::ranges::find(fields, Kind::image, &Field::kind);
  if (found == fields.end()) {
    found = std::ranges::find_if(fields, [](const Field& field) {
      const auto* array = std::get_if<Array>(&field.value);
      return array != nullptr && array->shape().rank() > 0;
    });
  }
  return found == fields.end() ? nullptr : &*found;
}

std::string as_folder_name(std::string name) {
  std::ranges::replace(name, '/', '_');
  return name;
}

class Unpacker {
 public:
  Unpacker(const fs::path& path, std::vector<std::string> classes)
      : description_(path / unpacked::description_name),
        folder_(path, unpacked::description_name,
                {std::string(unpacked::index_name),
                 concat(unpacked::description_name, temporary_suffix),
                 std::string(pack_format::manifest_name), std::string(pack_format::lock_name)}),
        index_(path / unpacked::index_name, File::Mode::create),
        classes_(std::move(classes)) {
    // On the disk before any image, so that a part is never taken for a folder of classes.
    describe({{"finished", false}});
  }

  void add(const Sample& sample) {
    Json row = Json::object();
    for (const Field& field : sample.fields()) {
      Json form = writer_for(sample, field).write(field);
      Json value = std::move(form["value"]);
      form.erase("value");
      if (form == usual_form(field, form)) {
        row[field.name] = std::move(value);
      } else {
        form["value"] = std::move(value);
        row[field.name] = std::move(form);
      }
    }
    index_.write(bytes_of(to_text(row) + "\n"));
    ++samples_;
  }

  UnpackResult finish() {
    index_.flush();
    folder_.sync();
    describe(
        {{"finished", true}, {"samples", samples_}, {"fields", fields_}, {"classes", classes_}});
    return {samples_, folder_.files(), folder_.bytes()};
  }

 private:
  void describe(Json description) const {
    description["format"] = unpacked::format_name;
    description["version"] = unpacked::version;
    replace_file(description_, to_text(description, 2) + "\n");
  }

  /// The form that the field had when it first came.
  const Json& usual_form(const Field& field, const Json& form) {
    const auto [entry, is_new] = field_numbers_.emplace(field.name, fields_.size());
    if (is_new) {
      if (!is_utf8(field.name)) {
        throw DataError("the name of field '", printable(field.name), "' is not UTF-8");
      }
      fields_.push_back({{"name", field.name}, {"kind", name_of(field.kind)}, {"form", form}});
    }
    const Json& known = fields_[entry->second];
    if (known["kind"] != name_of(field.kind)) {
      throw DataError("field '", field.name, "' is of kind ", name_of(field.kind), ", but was ",
                      known["kind"].get<std::string>(), " in earlier samples");
    }
    return known["form"];
  }

  ValueWriter writer_for(const Sample& sample, const Field& field) {
    const std::string& origin = sample.origin();
    const std::string stem = origin.empty() ? concat(std::setfill('0'), std::setw(8), samples_)
                                            : fs::path(origin).replace_extension().string();
    if (&field != main_field(sample)) {
      return {folder_, as_folder_name(field.name) + "/" + stem};
    }
    if (origin.empty()) {
      return {folder_, as_folder_name(class_of(sample).value_or(field.name)) + "/" + stem};
    }
    return {folder_, stem, medium_by_name(origin) == Medium::image ? origin : ""};
  }

  std::optional<std::string> class_of(const Sample& sample) const {
    const Field* field = sample.find("label");
    const Array* label = field == nullptr ? nullptr : std::get_if<Array>(&field->value);
    if (label == nullptr || label->type() != ArrayType{DType::int64, {}}) {
      return std::nullopt;
    }
    const auto number = static_cast<std::size_t>(label->item<std::int64_t>());
    return number < classes_.size() ? std::optional(classes_[number]) : std::nullopt;
  }

  fs::path description_;
  OutputFolder folder_;
  File index_;
  std::vector<std::string> classes_;
  Json fields_ = Json::array();
  std::map<std::string, std::size_t> field_numbers_;
  std::int64_t samples_ = 0;
};

}  // namespace

UnpackResult unpack(const DataFlow& flow, const fs::path& folder, const UnpackOptions& options) {
  if (outline_of(flow).is_batched() || outline_of(flow).is_sharded) {
    throw UsageError("unpack takes a flow of single samples, without batch or shard");
  }
  if (outline_of(flow).is_endless) {
    throw UsageError("unpack takes a flow that has an end");
  }
  Unpacker unpacker(plain_path(folder), classes_of_label(flow));
  Reader reader = flow.map(EncodePixels()).read({.end_epoch = 1, .keep_encoded = true});
  const auto total = flow.has_size() ? std::optional(flow.size()) : std::nullopt;
  ProgressBar bar("samples");
  for (std::int64_t position = 0; reader.position().epoch == 0; ++position) {
    if (const std::optional<Sample> sample = reader.next()) {
      with_place("sample " + std::to_string(position), [&] { unpacker.add(*sample); });
    }
    if (options.progress) {
      bar.update("Unpacking", position + 1, total);
    }
  }
  return unpacker.finish();
}

UnpackResult unpack(const fs::path& source, const fs::path& folder, const UnpackOptions& options) {
  check_path(folder);
  return unpack(open(source), folder, options);
}

}  // namespace stoker

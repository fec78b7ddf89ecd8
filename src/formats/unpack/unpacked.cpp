// Reads the folder that `unpack` writes.
#include "formats/unpack/unpacked.h"

#include <algorithm>

#include "base/encoding/checksum.h"
#include "base/encoding/sealed_json.h"
#include "base/encoding/text.h"
#include "base/threads/host.h"
#include "base/values/elements.h"
#include "formats/arrays/npy.h"
#include "formats/databases/database_readers.h"
#include "formats/files/file_marks.h"
#include "formats/files/media.h"
#include "formats/registry.h"
#include "formats/text/text_file.h"
#include "stoker/image/codec.h"

namespace stoker {
namespace {

struct StoredField {
  std::string name;
  Kind kind;
  Json form;
};

struct Description {
  std::int64_t samples;
  std::vector<StoredField> fields;
  std::vector<std::string> classes;
};

Description parse_description(Json json) {
  check_version(json.at("version"), unpacked::version);
  if (!json.at("finished").get<bool>()) {
    throw DataError("this folder is unfinished: it is still being written, or unpacking was ",
                    "interrupted and must be run again");
  }
  Description description{json.at("samples"), {}, json.at("classes")};
  for (Json& field : json.at("fields")) {
    const std::optional<Kind> kind = kind_named(field.at("kind").get<std::string>());
    if (!kind) {
      throw DataError("unknown kind of field '", field.at("kind").get<std::string>(), "'");
    }
    description.fields.push_back({field.at("name"), *kind, std::move(field.at("form"))});
  }
  return description;
}

template <typename T>
Array number_as(const Json& value) {
  const T number = value.get<T>();
  if (!std::is_floating_point_v<T> && (value.is_number_float() || Json(number) != value)) {
    throw DataError(to_text(value), " does not fit in ", name_of(dtype_of<T>()));
  }
  return Array::scalar(number);
}

Array read_number(const std::string& dtype_name, const Json& value) {
  for (auto dtype = DType::boolean; dtype <= DType::float64;
       dtype = static_cast<DType>(static_cast<int>(dtype) + 1)) {
    if (name_of(dtype) == dtype_name) {
      Array number;
      with_element_type(dtype, [&]<typename T>(T /*zero*/) { number = number_as<T>(value); });
      return number;
    }
  }
  throw DataError("unknown dtype '", dtype_name, "'");
}

Array read_png(const Array& file, std::int64_t channels) {
  Array rgb = image::from_bytes(file)->decode();
  if (channels == 3) {
    return rgb;
  }
  const Shape& shape = rgb.shape();
  Array grey(
      {DType::uint8, channels == 0 ? Shape{shape[0], shape[1]} : Shape{shape[0], shape[1], 1}});
  const std::span<std::uint8_t> levels = grey.bytes();
  for (std::size_t at = 0; at < levels.size(); ++at) {
    levels[at] = rgb.data()[at * 3];
  }
  return grey;
}

Array read_npy_value(const Array& file, const Json& form) {
  const Array array = parse_npy(file.bytes());
  ArrayType type = array.type();
  if (form.contains("bfloat16") && type.dtype == DType::uint16) {
    type.dtype = DType::bfloat16;
  }
  if (form.contains("channels_last") && type.shape.rank() >= 3) {
    std::vector<std::int64_t> extents(type.shape.extents().begin(), type.shape.extents().end());
    std::rotate(extents.end() - 3, extents.end() - 1, extents.end());
    type = {type.dtype, Shape(extents), Layout::channels_last};
  }
  return array.view(type);
}

bool is_text_or_bytes(Kind kind) { return kind == Kind::text || kind == Kind::bytes; }

class RowReader {
 public:
  RowReader(fs::path folder, std::vector<StoredField> fields)
      : folder_(std::move(folder)), fields_(std::move(fields)) {}

  Sample read(const Json& row) const {
    Sample sample;
    for_each_value(row, [&](const StoredField& field, const Json& form, const Json& value) {
      Field::Value read = type_in(form) == unpacked::list ? read_list(field.kind, value)
                                                          : read_value(field.kind, form, value);
      if (!Field::suits(read, field.kind)) {
        throw DataError("expected field '", field.name, "' to be of kind ", name_of(field.kind),
                        ", got a value of type '", type_in(form), "'");
      }
      sample.fields().emplace_back(field.name, std::move(read), field.kind);
      if (sample.origin().empty() && field.kind == Kind::image && is_path(form)) {
        sample.set_origin(value.get<std::string>());
      }
    });
    if (!row.is_object() || sample.fields().size() != row.size()) {
      throw DataError("this line has values that are not among the fields in ",
                      unpacked::description_name);
    }
    return sample;
  }

  void for_each_file(const Json& row, const std::function<void(const fs::path&)>& visit) const {
    const auto add = [&](const Json& form, const Json& value) {
      if (is_path(form)) {
        visit(path_of(value));
      }
    };
    for_each_value(row, [&](const StoredField& /*field*/, const Json& form, const Json& value) {
      add(form, value);
      if (type_in(form) == unpacked::list) {
        std::ranges::for_each(value, [&](const Json& entry) { add(entry, entry.at("value")); });
      }
    });
  }

 private:
  static std::string type_in(const Json& form) { return form.at("type"); }

  static bool is_path(const Json& form) {
    const std::string type = type_in(form);
    return type == unpacked::file || type == unpacked::png || type == unpacked::npy;
  }

  template <typename Visit>
  void for_each_value(const Json& row, const Visit& visit) const {
    for (const StoredField& field : fields_) {
      if (const auto value = row.find(field.name); value != row.end()) {
        const bool has_own_form = value->is_object();
        visit(field, has_own_form ? *value : field.form,
              has_own_form ? value->at("value") : *value);
      }
    }
  }

  fs::path path_of(const Json& value) const {
    const fs::path path = value.get<std::string>();
    if (path.is_absolute() || std::ranges::count(path, fs::path("..")) > 0) {
      throw DataError("the path '", path.string(), "' leads out of the folder");
    }
    return folder_ / path;
  }

  Field::Value read_value(Kind kind, const Json& form, const Json& value) const {
    const std::string type = type_in(form);
    if (type == unpacked::number) {
      return read_number(form.at("dtype"), value);
    }
    if (type == unpacked::text) {
      return value.get<std::string>();
    }
    if (!is_path(form)) {
      throw DataError("unknown type of value '", type, "'");
    }
    const fs::path path = path_of(value);
    return with_place(path.string(), [&]() -> Field::Value {
      const Array file = read_sample_file(path);
      if (type != unpacked::file) {
        return type == unpacked::png ? read_png(file, form.at("channels"))
                                     : read_npy_value(file, form);
      }
      if (is_text_or_bytes(kind)) {
        return std::string(text_of(file.bytes()));
      }
      return kind == Kind::mask ? image::mask_from_bytes(file) : image::from_bytes(file);
    });
  }

  Field::Value read_list(Kind kind, const Json& list) const {
    return is_text_or_bytes(kind) ? Field::Value(read_list_of<std::string>(kind, list))
                                  : Field::Value(read_list_of<Array>(kind, list));
  }

  template <typename T>
  std::vector<T> read_list_of(Kind kind, const Json& list) const {
    std::vector<T> values;
    for (const Json& entry : list) {
      const Field::Value value = read_value(kind, entry, entry.at("value"));
      if (!std::holds_alternative<T>(value)) {
        throw DataError("expected a list of kind ", name_of(kind), ", got a value of type '",
                        type_in(entry), "'");
      }
      values.push_back(std::get<T>(value));
    }
    return values;
  }

  fs::path folder_;
  std::vector<StoredField> fields_;
};

class UnpackedSource final : public Source {
 public:
  UnpackedSource(const fs::path& folder, Records lines, Description description)
      : lines_(std::move(lines)),
        rows_(folder, std::move(description.fields)),
        classes_(std::move(description.classes)) {}

  std::int64_t size() const override { return lines_.size(); }

  Sample read(std::int64_t index, Context& /*context*/) const override {
    return read_json(text_of(lines_.read(index).bytes()),
                     [&](const Json& row) { return rows_.read(row); });
  }

  std::vector<std::string> classes() const override { return classes_; }

  std::string place(std::int64_t index) const override {
    return concat(lines_.files.path(0).string(), ", line ", index + 1);
  }

  /// Covers the index, and not the files that it names.
  std::string fingerprint() const override {
    Hasher hasher;
    hasher.add(join(classes_, "\n"));
    Window window(lines_.files, 0);
    for (const Extent& line : lines_.extents) {
      hasher.add(text_of(window.at(line.offset, line.size)));
    }
    return hasher.hex();
  }

  std::string contents_hash() const override {
    return hash_of_files([this](const auto& visit) { for_each_file(visit); });
  }

  std::string stamp() const override {
    return stamp_of(fingerprint(), [this](const auto& visit) {
      visit(lines_.files.path(0).parent_path() / unpacked::description_name);
      for_each_file(visit);
    });
  }

 private:
  void for_each_file(const std::function<void(const fs::path&)>& visit) const {
    for (std::int64_t index = 0; index < size(); ++index) {
      check_interrupt();
      try {
        read_json(text_of(lines_.read(index).bytes()),
                  [&](const Json& row) { rows_.for_each_file(row, visit); });
      } catch (const DataError&) {  // NOLINT(bugprone-empty-catch)
        // Reading that sample will report it.
      }
    }
  }

  Records lines_;
  RowReader rows_;
  std::vector<std::string> classes_;
};

Records find_lines(const fs::path& path) {
  Records lines;
  const std::uint64_t size = lines.files.size(lines.files.add(path));
  const std::vector<std::uint64_t> starts = find_line_starts(File(path));
  for (std::size_t line = 0; line < starts.size() && starts[line] < size; ++line) {
    const std::uint64_t end = line + 1 < starts.size() ? starts[line + 1] - 1 : size;
    lines.extents.push_back({0, starts[line], end - starts[line]});
  }
  return lines;
}

DataFlow read_unpacked(const Candidate& candidate) {
  const fs::path& folder = candidate.path;
  const fs::path path = folder / unpacked::description_name;
  Description description =
      with_place(path.string(), [&] { return read_json(read_text(path), parse_description); });
  Records lines = find_lines(folder / unpacked::index_name);
  if (lines.size() != description.samples) {
    throw DataError(lines.files.path(0).string(), ": there are ", lines.size(), " lines, but ",
                    unpacked::description_name, " counts ", description.samples, " samples");
  }
  return flow_over<UnpackedSource>(folder, std::move(lines), std::move(description));
}

}  // namespace

bool is_unpacked(const fs::path& folder) {
  const fs::path path = folder / unpacked::description_name;
  if (!survey::has_entry(folder, unpacked::description_name) ||
      survey::type_of(path) != fs::file_type::regular) {
    return false;
  }
  // It is empty for the first moment of unpacking.
  const std::string text = read_text(path);
  return text.empty() || text.find(unpacked::format_name) != std::string::npos;
}

FormatReader unpacked_format() {
  const auto fits = [](const Candidate& folder) { return is_unpacked(folder.path); };
  return {.name = "unpacked",
          .takes = FormatReader::folders,
          .fits = fits,
          .read = read_unpacked,
          .reason = "it has the index that unpack writes",
          .fit = FormatReader::Fit::certain};
}

}  // namespace stoker

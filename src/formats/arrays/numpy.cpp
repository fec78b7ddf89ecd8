// Arrays as the columns of a data set: one .npy file, a folder of a few, an .npz archive, or a
// safetensors file.
#include <algorithm>
#include <optional>
#include <set>

#include "base/encoding/text.h"
#include "base/lists.h"
#include "base/values/sample_maker.h"
#include "formats/archives/stored_crc.h"
#include "formats/arrays/npy_column.h"
#include "formats/files/file_marks.h"
#include "formats/registry.h"
#include "io/nameless_file.h"
#include "io/safetensors_header.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

constexpr std::size_t max_arrays = 1024;

/// An array in a safetensors file.
struct StoredTensor {
  std::shared_ptr<const File> file;
  SafetensorsEntry entry;

  FileRange open() const {
    if (!entry.is_widened()) {
      return {file, entry.offset, entry.type.byte_size()};
    }
    std::unique_ptr<File> copy = create_nameless_file(entry.type.byte_size());
    copy->write(entry.read(*file).bytes());
    return {std::move(copy), 0, entry.type.byte_size()};
  }
};

/// An array that has not been opened yet.
struct Stored {
  std::string name;
  fs::path file;
  std::optional<ZipMember> member = {};
  std::optional<StoredTensor> tensor = {};
  std::string field = name;

  std::string place() const {
    return member || tensor ? concat(file.string(), ", array '", name, "'") : file.string();
  }

  NpyHeader read_header() const {
    if (tensor) {
      const ArrayType& type = tensor->entry.type;
      return {.shape = type.shape, .dtype = type.dtype, .element_size = size_of(type.dtype)};
    }
    const std::string start =
        member ? member->read_start(max_npy_header_bytes) : read_start(file, max_npy_header_bytes);
    return parse_npy_header(bytes_of(start), member ? member->size : File(file).size());
  }

  FileRange open() const {
    if (member) {
      return member->open();
    }
    if (tensor) {
      return tensor->open();
    }
    const auto opened = std::make_shared<const File>(file);
    return {opened, 0, opened->size()};
  }
};

/// Each field is an array's name, or "field=array". Those of `savez(file, x, y)` have no names but
/// "arr_0" and "arr_1", so there the fields may also name them in order.
std::vector<Stored> choose(const std::vector<Stored>& arrays,
                           const std::vector<std::string>& fields) {
  std::vector<Stored> chosen;
  for (const std::string& field : fields) {
    const std::size_t equals = field.find('=');
    const std::string name = field.substr(equals + 1);
    auto found = std::ranges::find(arrays, name, &Stored::name);
    if (found == arrays.end() && equals == std::string::npos && fields.size() == arrays.size()) {
      found = std::ranges::find(arrays, concat("arr_", chosen.size()), &Stored::name);
    }
    if (found == arrays.end()) {
      throw UsageError("there is no array '", name, "', only ",
                       quoted_list(list_of(arrays, &Stored::name)));
    }
    if (contains(chosen, field.substr(0, equals), &Stored::field)) {
      throw UsageError("the field '", field.substr(0, equals), "' is named twice");
    }
    chosen.emplace_back(*found).field = field.substr(0, equals);
  }
  return fields.empty() ? arrays : chosen;
}

/// Suggests the arrays that have the most rows, which are the training set's.
[[noreturn]] void refuse_lengths(const std::vector<Stored>& arrays,
                                 const std::vector<NpyHeader>& headers) {
  const auto rows_of = [](const NpyHeader& header) {
    return header.shape.rank() == 0 ? -1 : header.shape[0];
  };
  const std::int64_t most = rows_of(std::ranges::max(headers, {}, rows_of));
  std::vector<std::string> shapes;
  std::vector<std::string> longest;
  for (std::size_t index = 0; index < arrays.size(); ++index) {
    shapes.push_back(concat(arrays[index].name, " ", headers[index].shape));
    if (rows_of(headers[index]) == most) {
      longest.push_back(arrays[index].name);
    }
  }
  throw DataError("the arrays differ in length: ", join(shapes, ", "),
                  "; choose those that belong together with the option 'fields', such as ",
                  quoted_list(longest), ", where 'image=", longest[0], "' also renames one");
}

class NumpySource final : public Source {
 public:
  NumpySource(fs::path path, std::vector<Stored> arrays)
      : path_(std::move(path)), arrays_(std::move(arrays)) {
    std::vector<NpyHeader> headers;
    for (const Stored& array : arrays_) {
      headers.push_back(with_place(array.place(), [&] { return array.read_header(); }));
    }
    rows_ = headers[0].shape[0];
    const auto fits = [&](const NpyHeader& header) {
      return header.shape.rank() > 0 && header.shape[0] == rows_;
    };
    if (headers.size() > 1 && !std::ranges::all_of(headers, fits)) {
      with_place(path_.string(), [&] { refuse_lengths(arrays_, headers); });
    }
    for (std::size_t index = 0; index < headers.size(); ++index) {
      with_place(arrays_[index].place(), [&] {
        NpyColumn::check(headers[index]);  // Before anything is inflated.
        const FileRange range = arrays_[index].open();
        columns_.emplace_back(headers[index], range);
        if (const std::optional<ZipMember>& member = arrays_[index].member;
            member && member->is_stored) {
          crcs_.emplace_back(concat("array '", arrays_[index].name, "'"),
                             std::make_unique<StoredCrc>(range, member->crc));
        }
      });
      kinds_.push_back(columns_.back().kind_as(arrays_[index].field));
    }
  }

  std::int64_t size() const override { return rows_; }

  Sample read(std::int64_t index, Context& /*context*/) const override {
    for (const auto& crc : crcs_) {
      with_place(crc.first, [&] { crc.second->check(); });
    }
    SampleMaker sample;
    for (std::size_t column = 0; column < columns_.size(); ++column) {
      sample.add(arrays_[column].field, columns_[column].read(index), kinds_[column]);
    }
    return sample.finish();
  }

  void will_read(std::int64_t begin, std::int64_t end) const override {
    for (const NpyColumn& column : columns_) {
      column.will_read(begin, end);
    }
  }

  std::string place(std::int64_t index) const override {
    return concat(path_.string(), ", row ", index);
  }

  std::string fingerprint() const override {
    Hasher hasher;
    if (arrays_[0].tensor) {
      mark_contents(hasher, File(path_));
    }
    for (const Stored& array : arrays_) {
      hasher.add(array.field);
      if (array.member) {
        hasher.add(concat(array.member->size, " ", array.member->crc));
      } else if (array.tensor) {
        hasher.add(array.name);
      } else {
        mark_contents(hasher, File(array.file));
      }
    }
    return hasher.hex();
  }

  std::string stamp() const override {
    return stamp_of(fingerprint(), [this](const auto& visit) {
      std::ranges::for_each(arrays_, visit, &Stored::file);
    });
  }

 private:
  fs::path path_;
  std::vector<Stored> arrays_;
  std::vector<NpyColumn> columns_;
  std::vector<Kind> kinds_;
  /// Of the arrays that are read in place from a zip, each with its place.
  std::vector<std::pair<std::string, std::unique_ptr<StoredCrc>>> crcs_;
  std::int64_t rows_ = 0;
};

DataFlow read_arrays(const Candidate& candidate, const std::vector<Stored>& arrays) {
  const fs::path& path = candidate.path;
  if (arrays.empty()) {
    throw DataError(path.string(), ": expected .npy files in it, and nothing else in a zip file");
  }
  std::vector<Stored> chosen =
      with_place(path.string(), [&] { return choose(arrays, candidate.options.fields); });
  if (chosen.size() > max_arrays) {
    throw DataError(path.string(), ": there are ", chosen.size(), " arrays, and each would be a ",
                    "field, of which the limit is ", max_arrays, "; if each is a sample, unzip ",
                    "the file and open the folder");
  }
  return flow_over<NumpySource>(path, std::move(chosen));
}

/// None unless all of its members are .npy files.
std::vector<Stored> arrays_in_zip(const fs::path& path) {
  constexpr std::string_view suffix = ".npy";
  std::vector<Stored> arrays;
  for (const ZipMember& member : with_place(path.string(), [&] { return list_zip(path); })) {
    if (!member.name.ends_with(suffix)) {
      return {};
    }
    arrays.push_back({member.name.substr(0, member.name.size() - suffix.size()), path, member});
  }
  return arrays;
}

std::vector<Stored> arrays_in_folder(const Candidate& folder) {
  std::vector<Stored> arrays;
  for (const SampleFile& file : listing_of(folder).samples) {
    if (file.medium == Medium::array) {
      arrays.push_back({fs::path(file.path).stem(), folder.path / file.path});
    }
  }
  return arrays;
}

std::vector<Stored> arrays_in_safetensors(const fs::path& path) {
  const auto file = std::make_shared<const File>(path);
  const SafetensorsHeader header =
      with_place(path.string(), [&] { return read_safetensors_header(*file); });
  if (header.entries.empty()) {
    throw DataError(path.string(), ": there are no arrays in this file");
  }
  return list_of(header.entries, [&](const auto& entry) {
    return Stored{entry.first, path, std::nullopt, StoredTensor{file, entry.second}};
  });
}

/// The samples of a data set resemble each other in all but their length, and its columns seldom
/// do.
bool may_be_samples(const std::vector<Stored>& arrays) {
  std::set<std::string> types;
  return std::ranges::any_of(arrays, [&](const Stored& array) {
    if (parse_integer(array.name)) {
      return true;
    }
    const NpyHeader header = with_place(array.place(), [&] { return array.read_header(); });
    const Shape row(header.shape.extents().subspan(header.shape.rank() > 0 ? 1 : 0));
    return !types.insert(concat(ArrayType{header.dtype, row})).second;
  });
}

/// As those of x.npy and y.npy are, and unlike files that are a sample each.
bool are_columns(const Candidate& folder) {
  constexpr std::size_t max_files = 32;
  const Listing& listing = listing_of(folder);
  if (!listing.folders.empty()) {
    return false;
  }
  std::vector<Stored> others = arrays_in_folder(folder);
  const std::size_t count = others.size();
  const bool is_few = listing.samples.size() <= max_files;
  if (2 * count <= listing.samples.size() || folder.options.fields.size() > 1) {
    return is_few && 2 * count > listing.samples.size();
  }
  // Among many samples there may well be a "target_17".
  const auto names_labels = [&](const Stored& array) {
    const bool is_one_word = array.name.find_first_of("-_ .0123456789") == std::string::npos;
    return (is_few || is_one_word) &&
           has_word(array.name, {"y", "label", "labels", "target", "targets"});
  };
  const auto found = std::ranges::find_if(others, names_labels);
  if (found == others.end()) {
    return false;
  }
  const std::string labels = found->file.filename();
  std::erase_if(others, names_labels);
  if (!is_few || may_be_samples(others)) {
    throw DataError(folder.path.string(), ": its ", count, " .npy files, of which one is '", labels,
                    "', are ambiguous; use format=\"npy\" or 'fields' if each is a field, or ",
                    "format=\"unlabelled\" if each is a sample. For samples with their labels ",
                    "beside them, open a list that has each sample's path and label");
  }
  return true;
}

}  // namespace

FormatReader npy_format() {
  const auto fits = [](const Candidate& candidate) {
    return candidate.is_folder ? are_columns(candidate) : is_npy(bytes_of(candidate.start(8)));
  };
  const auto read = [](const Candidate& candidate) {
    if (candidate.is_folder) {
      return read_arrays(candidate, arrays_in_folder(candidate));
    }
    const Stored array{only_field_name(candidate.options, "data"), candidate.path};
    return flow_over<NumpySource>(candidate.path, std::vector{array});
  };
  return {.name = "npy",
          .takes = FormatReader::both,
          .options = {"fields"},
          .fits = fits,
          .read = read,
          .reason = "it has .npy arrays with a row for each sample"};
}

FormatReader npz_format() {
  const auto fits = [](const Candidate& file) {
    return file.start(4) == "PK\x03\x04" && !arrays_in_zip(file.path).empty();
  };
  const auto read = [](const Candidate& file) {
    return read_arrays(file, arrays_in_zip(file.path));
  };
  return {.name = "npz",
          .options = {"fields"},
          .fits = fits,
          .read = read,
          .reason = "it is a zip of .npy files"};
}

FormatReader safetensors_format() {
  const auto fits = [](const Candidate& file) {
    return is_safetensors(*survey::open_file(file.path));
  };
  const auto read = [](const Candidate& file) {
    return read_arrays(file, arrays_in_safetensors(file.path));
  };
  return {.name = "safetensors",
          .options = {"fields"},
          .fits = fits,
          .read = read,
          .reason = "it has a safetensors header"};
}

}  // namespace stoker

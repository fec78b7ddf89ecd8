// The idx format of MNIST: two zero bytes, an element type, a rank, and then the extents and the
// elements, all big-endian.
#include <algorithm>
#include <optional>
#include <utility>

#include "base/encoding/checksum.h"
#include "base/encoding/text.h"
#include "base/threads/host.h"
#include "base/values/elements.h"
#include "base/values/sample_maker.h"
#include "formats/archives/compression.h"
#include "formats/arrays/npy_column.h"
#include "formats/registry.h"
#include "formats/text/text_file.h"
#include "stoker/base/error.h"
#include "stoker/base/warning.h"

namespace stoker {
namespace {

constexpr std::size_t magic_size = 4;
constexpr std::size_t extent_size = 4;

/// The element type, if these are the first bytes of an idx file.
std::optional<DType> element_type(std::string_view magic) {
  constexpr std::string_view codes = "\x08\x09\x0B\x0C\x0D\x0E";
  constexpr std::array types = {DType::uint8, DType::int8,    DType::int16,
                                DType::int32, DType::float32, DType::float64};
  if (magic.size() < magic_size || magic[0] != 0 || magic[1] != 0 || magic[3] < 1 ||
      magic[3] > static_cast<int>(Shape::max_rank) || codes.find(magic[2]) == std::string::npos) {
    return std::nullopt;
  }
  return types.at(codes.find(magic[2]));
}

NpyHeader read_idx_header(const File& file) {
  std::array<std::uint8_t, magic_size> bytes{};
  file.read_at(0, bytes);
  const std::optional<DType> dtype = element_type(text_of(bytes));
  if (!dtype) {
    throw DataError("expected an idx file, got one that starts with '", printable(text_of(bytes)),
                    "'");
  }
  std::vector<std::int64_t> extents(bytes[3]);
  std::uint64_t offset = magic_size;
  for (std::int64_t& extent : extents) {
    file.read_at(std::exchange(offset, offset + extent_size), bytes);
    extent = load_big_endian(bytes);
  }
  const ArrayType whole{*dtype, Shape(extents)};
  if (file.size() - offset != whole.byte_size()) {
    throw DataError("the header promises ", whole, ", which is ", whole.byte_size(), " bytes, but ",
                    file.size() - offset, " follow it");
  }
  return {.shape = whole.shape,
          .dtype = *dtype,
          .element_size = size_of(*dtype),
          .is_big_endian = true,
          .data_start = offset};
}

struct IdxFile {
  explicit IdxFile(const fs::path& path)
      : file(open_inflated(path)),
        header(with_place(path.string(), [&] { return read_idx_header(*file); })),
        rows(with_place(path.string(), [&] {
          return NpyColumn(header, {file, 0, file->size()});
        })) {
    if (constexpr std::uint64_t max_bytes_in_memory = 64 << 20;
        file->size() <= max_bytes_in_memory) {
      rows.hold_in_memory();
    }
  }

  void add_to(Hasher& hasher) const {
    constexpr std::uint64_t piece_size = 1 << 20;
    for (std::uint64_t at = 0, size = file->size(); at < size; at += piece_size) {
      check_interrupt();
      hasher.add_bytes(bytes_of(read_piece(*file, at, std::min(piece_size, size - at))));
    }
  }

  std::shared_ptr<const File> file;
  NpyHeader header;
  NpyColumn rows;
};

/// Beside "train-images-idx3-ubyte.gz" lies "train-labels-idx1-ubyte", with or without ".gz".
std::optional<fs::path> find_labels(const fs::path& images) {
  std::string name = images.extension() == ".gz" ? images.stem() : images.filename();
  const std::size_t word = name.rfind("images");
  if (word == std::string::npos) {
    return std::nullopt;
  }
  name.replace(word, std::string_view("images").size(), "labels");
  if (const std::size_t rank = name.find("idx", word);
      rank != std::string::npos && rank + 3 < name.size() && name[rank + 3] >= '2' &&
      name[rank + 3] <= '8') {
    name[rank + 3] = '1';
  }
  for (const std::string& candidate :
       {name + (images.extension() == ".gz" ? ".gz" : ""), name, name + ".gz"}) {
    if (survey::type_of(images.parent_path() / candidate) == fs::file_type::regular) {
      return images.parent_path() / candidate;
    }
  }
  return std::nullopt;
}

class IdxSource final : public Source {
 public:
  explicit IdxSource(const fs::path& path) : path_(path), data_(path) {
    const Shape& shape = data_.header.shape;
    if (shape.rank() == 1) {
      throw DataError(path.string(),
                      ": this idx file holds labels; open the images file beside it");
    }
    is_image_ = data_.header.dtype == DType::uint8 &&
                (shape.rank() == 3 || (shape.rank() == 4 && shape[3] <= 4));
    if (const std::optional<fs::path> labels = find_labels(path)) {
      check_labels(labels_.emplace(*labels).header, *labels);
    } else {
      warn(path.string() + ": there is no labels file beside it, so samples have no label");
    }
  }

  std::int64_t size() const override { return data_.header.shape[0]; }

  Sample read(std::int64_t index, Context& /*context*/) const override {
    SampleMaker sample;
    sample.add(is_image_ ? "image" : "data", data_.rows.read(index),
               is_image_ ? Kind::image : Kind::array);
    if (labels_) {
      sample.add("label", labels_->rows.read(index), Kind::array);
    }
    return sample.finish();
  }

  void will_read(std::int64_t begin, std::int64_t end) const override {
    data_.rows.will_read(begin, end);
  }

  std::string place(std::int64_t index) const override {
    return concat(path_.string(), ", row ", index);
  }

  std::string fingerprint() const override {
    Hasher hasher;
    data_.add_to(hasher);
    if (labels_) {
      labels_->add_to(hasher);
    }
    return hasher.hex();
  }

 private:
  void check_labels(const NpyHeader& labels, const fs::path& path) const {
    if (labels.shape.rank() != 1 || is_floating(labels.dtype)) {
      throw DataError(path.string(), ": expected one whole number for each label, got ",
                      ArrayType{labels.dtype, labels.shape});
    }
    if (labels.shape[0] != size()) {
      throw DataError(path.string(), ": there are ", labels.shape[0], " labels for the ", size(),
                      " images in ", path_.filename().string());
    }
  }

  fs::path path_;
  IdxFile data_;
  std::optional<IdxFile> labels_;
  bool is_image_ = false;
};

}  // namespace

FormatReader idx_format() {
  return {.name = "idx",
          .fits =
              [](const Candidate& file) {
                return element_type(read_inflated_start(file.path, magic_size)).has_value();
              },
          .read = [](const Candidate& file) { return flow_over<IdxSource>(file.path); },
          .reason = "it starts as an idx file does"};
}

}  // namespace stoker

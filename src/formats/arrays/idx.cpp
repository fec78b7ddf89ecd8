// The idx format of MNIST: two zero bytes, an element type, a rank, and then the extents and the
// elements, all big-endian.
#include <algorithm>
#include <optional>

#include "base/encoding/checksum.h"
#include "base/threads/host.h"
#include "base/values/sample_maker.h"
#include "formats/archives/gzip.h"
#include "formats/readers.h"
#include "formats/size_limits.h"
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

// For rows as small as MNIST's, a system call costs as much as all else that loading does.
constexpr std::uint64_t max_bytes_in_memory = 64 << 20;

class IdxFile {
 public:
  explicit IdxFile(const fs::path& path) : file_(open_inflated(path)) {
    with_place(path.string(), [&] { read_header(); });
    if (file_->size() <= max_bytes_in_memory) {
      contents_.resize(file_->size());
      file_->read_at(0, contents_);
    }
  }

  std::int64_t rows() const { return rows_; }
  const ArrayType& row_type() const { return row_type_; }

  Array row(std::int64_t index) const {
    Array row(row_type_);
    const std::span<std::uint8_t> bytes = row.bytes();
    const std::uint64_t offset = data_start_ + index * bytes.size();
    if (contents_.empty()) {
      file_->read_at(offset, bytes);
    } else {
      std::copy_n(contents_.data() + offset, bytes.size(), bytes.data());
    }
    const std::size_t element_size = size_of(row.dtype());
    for (std::size_t at = 0; element_size > 1 && at < bytes.size(); at += element_size) {
      std::ranges::reverse(bytes.subspan(at, element_size));
    }
    return row;
  }

  void will_read(std::int64_t begin, std::int64_t end) const {
    const std::size_t size = row_type_.byte_size();
    if (contents_.empty()) {
      file_->will_read(data_start_ + begin * size, (end - begin) * size);
    }
  }

  void add_to(Hasher& hasher) const {
    std::vector<std::uint8_t> buffer(std::size_t{1} << 20);
    for (std::uint64_t at = 0, size = file_->size(); at < size; at += buffer.size()) {
      check_interrupt();
      buffer.resize(std::min<std::uint64_t>(buffer.size(), size - at));
      file_->read_at(at, buffer);
      hasher.add_bytes(buffer);
    }
  }

 private:
  void read_header() {
    std::array<std::uint8_t, magic_size> bytes{};
    file_->read_at(0, bytes);
    const std::optional<DType> dtype = element_type(text_of(bytes));
    if (!dtype) {
      throw DataError("this is not an idx file");
    }
    std::vector<std::int64_t> extents(bytes[3]);
    for (std::int64_t& extent : extents) {
      file_->read_at(data_start_, bytes);
      extent = load_big_endian(bytes);
      data_start_ += extent_size;
    }
    const ArrayType whole{*dtype, Shape(extents)};
    if (file_->size() - data_start_ != whole.byte_size()) {
      throw DataError("the header promises ", whole, ", which is ", whole.byte_size(),
                      " bytes, but ", file_->size() - data_start_, " follow it");
    }
    rows_ = extents[0];
    row_type_ = {*dtype, Shape(whole.shape.extents().subspan(1))};
    check_value_size("a row has", row_type_.byte_size());
  }

  std::unique_ptr<File> file_;
  std::vector<std::uint8_t> contents_;
  std::uint64_t data_start_ = magic_size;
  std::int64_t rows_ = 0;
  ArrayType row_type_;
};

std::int64_t as_label(const Array& value) {
  switch (value.dtype()) {
    case DType::uint8:
      return value.item<std::uint8_t>();
    case DType::int8:
      return value.item<std::int8_t>();  // NOLINT(bugprone-signed-char-misuse)
    case DType::int16:
      return value.item<std::int16_t>();
    default:
      return value.item<std::int32_t>();
  }
}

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
    if (type_of(images.parent_path() / candidate) == fs::file_type::regular) {
      return images.parent_path() / candidate;
    }
  }
  return std::nullopt;
}

class IdxSource final : public Source {
 public:
  explicit IdxSource(const fs::path& path) : path_(path), data_(path) {
    const ArrayType& type = data_.row_type();
    if (type.shape.rank() == 0) {
      throw DataError(path.string(),
                      ": this idx file holds labels; open the images file beside it");
    }
    is_image_ = type.dtype == DType::uint8 &&
                (type.shape.rank() == 2 || (type.shape.rank() == 3 && type.shape[2] <= 4));
    if (const std::optional<fs::path> labels = find_labels(path)) {
      check_labels(labels_.emplace(*labels), *labels);
    } else {
      warn(path.string() + ": there is no labels file beside it, so samples have no label");
    }
  }

  std::int64_t size() const override { return data_.rows(); }

  Sample read(std::int64_t index, Context& /*context*/) const override {
    SampleMaker sample;
    sample.add(is_image_ ? "image" : "data", data_.row(index),
               is_image_ ? Kind::image : Kind::array);
    if (labels_) {
      sample.add("label", Array::scalar(as_label(labels_->row(index))), Kind::array);
    }
    return sample.finish();
  }

  void will_read(std::int64_t begin, std::int64_t end) const override {
    data_.will_read(begin, end);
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
  void check_labels(const IdxFile& labels, const fs::path& path) const {
    const ArrayType& type = labels.row_type();
    if (type.shape.rank() != 0 || type.dtype == DType::float32 || type.dtype == DType::float64) {
      throw DataError(path.string(), ": a label must be one whole number, not ", type);
    }
    if (labels.rows() != data_.rows()) {
      throw DataError(path.string(), ": there are ", labels.rows(), " labels for the ",
                      data_.rows(), " images in ", path_.filename().string());
    }
  }

  fs::path path_;
  IdxFile data_;
  std::optional<IdxFile> labels_;
  bool is_image_ = false;
};

}  // namespace

OpenedSource try_read_idx(const fs::path& path, const OpenOptions& options) {
  if (!element_type(read_inflated_start(path, magic_size))) {
    return nullptr;
  }
  refuse_other_options(options, "an idx file");
  return std::make_shared<IdxSource>(path);
}

}  // namespace stoker

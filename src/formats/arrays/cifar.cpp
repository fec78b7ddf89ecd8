// CIFAR. A file of the binary version has only records: one label byte (CIFAR-10) or a
// coarse and a fine one (CIFAR-100), and then the red, green and blue planes of 32 x 32 pixels.
// The batches of the Python version are turned into that when they are opened.
#include <algorithm>
#include <array>

#include "base/encoding/text.h"
#include "base/lists.h"
#include "base/values/sample_maker.h"
#include "formats/arrays/cifar_pickles.h"
#include "formats/files/file_marks.h"
#include "formats/files/shard_names.h"
#include "formats/registry.h"
#include "formats/text/text_file.h"
#include "formats/text/text_signs.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

constexpr std::int64_t image_side = 32;
constexpr std::int64_t pixel_bytes = 3 * image_side * image_side;

struct Edition {
  std::uint64_t label_bytes;
  int class_count;
  std::string_view names_file;
  std::string_view pickled_names_file;

  std::uint64_t record_size() const { return label_bytes + pixel_bytes; }

  bool has_valid_labels(Bytes record) const {
    constexpr int coarse_count = 20;
    return record[label_bytes - 1] < class_count && record[0] < coarse_count;
  }
};

constexpr Edition cifar10 = {1, 10, "batches.meta.txt", "batches.meta"};
constexpr Edition cifar100 = {2, 100, "fine_label_names.txt", "meta"};

/// With no signature to go by, the size must be right and the first records' labels in range.
bool fits(const Edition& edition, const File& file) {
  constexpr std::uint64_t records_to_check = 64;
  const std::uint64_t records = file.size() / edition.record_size();
  if (records == 0 || file.size() % edition.record_size() != 0) {
    return false;
  }
  std::array<std::uint8_t, 2> labels{};
  for (std::uint64_t record = 0; record < std::min(records, records_to_check); ++record) {
    file.read_at(record * edition.record_size(), labels);
    if (!edition.has_valid_labels(labels)) {
      return false;
    }
  }
  return true;
}

const Edition* edition_of(const File& file) {
  return fits(cifar10, file) ? &cifar10 : fits(cifar100, file) ? &cifar100 : nullptr;
}

/// No binary batch starts so, since labels are below 100.
bool is_pickled(const fs::path& path) { return survey::read_start(path, 1) == "\x80"; }

bool has_batch_name(const std::string& name) {
  return name.starts_with("data_batch_") || name.starts_with("test_batch");
}

[[noreturn]] void refuse_batch(const fs::path& path) {
  throw DataError(path.string(), ": damaged CIFAR batch: expected records of ",
                  cifar10.record_size(), " or ", cifar100.record_size(),
                  " bytes that start with labels, got ", File(path).size(),
                  " bytes of something else");
}

std::vector<std::string> read_class_names(const fs::path& batch, const Edition& edition,
                                          const std::string& encoding) {
  const fs::path path =
      batch.parent_path() / (is_pickled(batch) ? edition.pickled_names_file : edition.names_file);
  if (!survey::is_present(path)) {
    return {};
  }
  std::vector<std::string> names =
      is_pickled(batch) ? read_pickled_cifar_names(path) : read_names(path, encoding);
  if (std::ssize(names) != edition.class_count) {
    throw DataError(path.string(), ": expected ", edition.class_count, " class names, got ",
                    names.size());
  }
  return names;
}

Array interleaved(const std::uint8_t* planes) {
  constexpr std::int64_t plane_size = image_side * image_side;
  Array pixels({DType::uint8, {image_side, image_side, 3}});
  std::uint8_t* output = pixels.data();
  for (std::int64_t at = 0; at < plane_size; ++at) {
    *output++ = planes[at];
    *output++ = planes[plane_size + at];
    *output++ = planes[2 * plane_size + at];
  }
  return pixels;
}

class CifarSource final : public Source {
 public:
  CifarSource(std::vector<fs::path> paths, const std::string& encoding) : paths_(std::move(paths)) {
    for (const fs::path& path : paths_) {
      const File& file = *files_.emplace_back(is_pickled(path) ? unpickle_cifar_batch(path)
                                                               : std::make_unique<File>(path));
      const Edition* own = files_.size() == 1 ? edition_of(file) : &edition_;
      if (own == nullptr || !fits(*own, file)) {
        refuse_batch(path);
      }
      edition_ = *own;
      starts_.push_back(starts_.back() + file.size() / edition_.record_size());
    }
    classes_ = read_class_names(paths_[0], edition_, encoding);
  }

  std::int64_t size() const override { return starts_.back(); }

  Sample read(std::int64_t index, Context& /*context*/) const override {
    const std::size_t batch = part_at(starts_, index);
    std::array<std::uint8_t, pixel_bytes + 2> record{};
    files_[batch]->read_at((index - starts_[batch]) * edition_.record_size(),
                           std::span(record).first(edition_.record_size()));
    if (!edition_.has_valid_labels(record)) {
      throw DataError("damaged CIFAR record: its label is out of range for ", edition_.class_count,
                      " classes");
    }
    SampleMaker sample;
    sample.add("image", interleaved(&record.at(edition_.label_bytes)), Kind::image);
    sample.add("label", Array::scalar<std::int64_t>(record.at(edition_.label_bytes - 1)),
               Kind::array);
    if (edition_.label_bytes == 2) {
      sample.add("coarse_label", Array::scalar<std::int64_t>(record[0]), Kind::array);
    }
    return sample.finish();
  }

  void will_read(std::int64_t begin, std::int64_t end) const override {
    const std::uint64_t size = edition_.record_size();
    for (std::int64_t count = 0; begin < end; begin += count) {
      const std::size_t batch = part_at(starts_, begin);
      count = std::min(end, starts_[batch + 1]) - begin;
      files_[batch]->will_read((begin - starts_[batch]) * size, count * size);
    }
  }

  std::string place(std::int64_t index) const override {
    const std::size_t batch = part_at(starts_, index);
    return concat(paths_[batch].string(), ", record ", index - starts_[batch]);
  }

  std::vector<std::string> classes() const override { return classes_; }

  std::string fingerprint() const override {
    Hasher hasher;
    hasher.add(join(classes_, "\n"));
    for (const auto& file : files_) {
      mark_contents(hasher, *file);
    }
    return hasher.hex();
  }

  std::string stamp() const override {
    return stamp_of(fingerprint(),
                    [this](const auto& visit) { std::ranges::for_each(paths_, visit); });
  }

 private:
  std::vector<fs::path> paths_;
  Edition edition_ = cifar10;
  std::vector<std::string> classes_;
  std::vector<std::unique_ptr<File>> files_;
  /// The number of each file's first record, and then the count of all.
  std::vector<std::int64_t> starts_ = {0};
};

/// Other data sets have a train.bin too, so CIFAR-100's files must also look the part.
bool is_batch(const fs::path& path) {
  const std::string name = path.filename();
  if (name == "train" || name == "test") {
    return is_pickled(path) && survey::is_present(path.parent_path() / "meta");
  }
  if (name == "train.bin" || name == "test.bin") {
    return survey::is_present(path.parent_path() / cifar100.names_file) ||
           edition_of(*survey::open_file(path)) != nullptr;
  }
  return has_batch_name(name) && (name.ends_with(".bin") || !path.has_extension());
}

/// A folder's batches, by split.
std::map<std::string, std::vector<fs::path>> batches_in(const Candidate& folder) {
  std::map<std::string, std::vector<fs::path>> splits;
  for (const std::string& name : listing_of(folder).other_files) {
    if (is_batch(folder.path / name)) {
      splits[name.starts_with("test") ? "test" : "train"].push_back(folder.path / name);
    }
  }
  return splits;
}

bool fits_cifar(const Candidate& candidate) {
  if (candidate.is_folder) {
    return !batches_in(candidate).empty();
  }
  if (edition_of(*survey::open_file(candidate.path)) == nullptr) {
    return is_batch(candidate.path);  // A pickle, or a damaged one, which reading will say.
  }
  // A text or idx file may have such a size by chance.
  const std::string start = candidate.start(pixel_bytes);
  return candidate.path.extension() == ".bin" ||
         !(looks_like_text(start) || start.starts_with(std::string(2, '\0')));
}

std::vector<fs::path> batches_of_split(const Candidate& folder) {
  const std::map<std::string, std::vector<fs::path>> splits = batches_in(folder);
  if (splits.empty()) {
    throw DataError(folder.path.string(), ": expected CIFAR batches, such as data_batch_1.bin");
  }
  const std::vector<fs::path>& batches = splits.at(choose_split(
      folder.path.string(), list_of(splits, [](const auto& entry) { return entry.first; }),
      folder.options.split));
  for (std::size_t number = 1; number <= batches.size() && batches.size() > 1; ++number) {
    const std::string name = concat("data_batch_", number);
    if (!contains(batches, name, [](const fs::path& path) { return path.stem().string(); })) {
      throw DataError(folder.path.string(), ": the batch '", name, "' is missing, or is there in ",
                      "two versions; to read the others, open a list of their paths");
    }
  }
  return batches;
}

DataFlow read_cifar(const Candidate& candidate) {
  refuse_option("split", !candidate.is_folder && !candidate.options.split.empty(),
                "one CIFAR batch");
  return flow_over<CifarSource>(
      candidate.is_folder ? batches_of_split(candidate) : std::vector{candidate.path},
      candidate.options.encoding);
}

}  // namespace

FormatReader cifar_format() {
  return {.name = "cifar",
          .takes = FormatReader::both,
          .options = {"split", "encoding"},
          .fits = fits_cifar,
          .read = read_cifar,
          .reason = "it has CIFAR's batches"};
}

}  // namespace stoker

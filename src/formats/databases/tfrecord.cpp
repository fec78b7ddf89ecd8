// A TFRecord file is a row of frames: a length of 8 bytes, its checksum, the record, its checksum.
#include <algorithm>

#include "base/encoding/checksum.h"
#include "formats/databases/database_readers.h"
#include "formats/databases/tf_example.h"
#include "formats/files/shards.h"
#include "formats/records/naming.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

constexpr std::size_t length_size = sizeof(std::uint64_t);
constexpr std::size_t checksum_size = sizeof(std::uint32_t);
constexpr std::size_t header_size = length_size + checksum_size;

bool ends_with_checksum(Bytes bytes) {
  const std::size_t size = bytes.size() - checksum_size;
  return masked_crc32c(bytes.first(size)) == load<std::uint32_t>(&bytes[size]);
}

Array read_with_checksum(const Records& records, std::int64_t index) {
  Extent extent = records.extents.at(index);
  extent.size += records.trailer_size;
  return records.files.read(extent);
}

bool is_sound(const Records& records, std::int64_t index) {
  return ends_with_checksum(read_with_checksum(records, index).bytes());
}

Array read_checked(const Records& records, std::int64_t index) {
  const Array frame = read_with_checksum(records, index);
  if (!ends_with_checksum(frame.bytes())) {
    throw DataError("damaged: the record's checksum does not match");
  }
  return frame.view(byte_type(frame.bytes().size() - checksum_size));
}

/// Finds the records and the features they have in one pass, which skips over large values.
class Scanner {
 public:
  void scan(const fs::path& path) {
    const std::size_t file = records_.files.add(path, tfrecord_compression(path));
    Window window(records_.files, file);
    for (std::uint64_t offset = 0, number = 0; offset < records_.files.size(file); ++number) {
      try {
        offset = scan_frame(window, file, offset);
      } catch (Error& error) {
        error.add_place(concat(path.string(), ", record ", number));
        throw;
      }
    }
  }

  std::shared_ptr<const Source> finish(const std::vector<std::string>& fields) {
    const std::string first_file = records_.files.path(0);
    if (holds_ == Holds::unknown) {
      throw DataError(first_file, ": damaged: no record has a checksum that matches");
    }
    if (holds_ == Holds::datapoints) {
      const auto parse = [](const Records& all, std::int64_t index) {
        return deserialize(read_checked(all, index).bytes());
      };
      return read_items(std::move(records_), parse, fields);
    }
    with_place(first_file, [&] { refuse_fields(fields); });
    schema_.finish();
    return std::make_shared<RecordSource>(
        std::move(records_), [schema = std::move(schema_)](const Records& all, std::int64_t index) {
          return schema.parse(text_of(read_checked(all, index).bytes()));
        });
  }

 private:
  /// tensorpack's TFRecordSerializer stores its own datapoints in these frames.
  enum class Holds : std::uint8_t { unknown, examples, datapoints };

  /// Returns where the next frame starts.
  std::uint64_t scan_frame(Window& window, std::size_t file, std::uint64_t offset) {
    const Bytes header = window.at(offset, header_size);
    if (!ends_with_checksum(header)) {
      throw DataError("damaged: the checksum of the record's length does not match");
    }
    const Extent extent{file, offset + header_size, load<std::uint64_t>(header.data())};
    check_record_size(extent.size);
    records_.files.check({file, extent.offset, extent.size + checksum_size});
    records_.extents.push_back(extent);
    const std::int64_t index = records_.size() - 1;
    if (holds_ == Holds::unknown && is_sound(records_, index)) {
      holds_ = is_serialized(records_.read(index).bytes()) ? Holds::datapoints : Holds::examples;
    }
    if (holds_ == Holds::examples) {
      learn_from(window, index);
    }
    return extent.offset + extent.size + checksum_size;
  }

  /// A damaged record must not shape the schema. It is reported when it is read, so that it can be
  /// skipped like any other bad sample.
  void learn_from(Window& window, std::int64_t index) {
    try {
      const ExampleFacts facts = skim(window, records_.extents[index]);
      if (schema_.is_news(facts) && is_sound(records_, index)) {
        schema_.add(facts);
      }
      schema_.count_images(facts);
    } catch (const DataError&) {
      if (is_sound(records_, index)) {
        throw;
      }
    }
  }

  ExampleFacts skim(Window& window, const Extent& extent) {
    if (sparse_copy_.bytes().size() < extent.size) {
      sparse_copy_ = Array(byte_type(extent.size));
    }
    const std::string_view record = text_of(sparse_copy_.bytes().first(extent.size));
    return skim_example(record, [&](std::string_view part) {
      if (!part.empty()) {
        const std::size_t at = part.data() - record.data();
        std::ranges::copy(window.at(extent.offset + at, part.size()), sparse_copy_.data() + at);
      }
    });
  }

  Records records_{.trailer_size = checksum_size};
  Holds holds_ = Holds::unknown;
  ExampleSchema schema_;
  Array sparse_copy_;
};

}  // namespace

bool is_tfrecord(Bytes start) {
  return start.size() >= header_size && ends_with_checksum(start.first(header_size));
}

FileCompression tfrecord_compression(const fs::path& path) {
  // A length may start with any signature, but then its checksum follows.
  const std::string start = read_start(path, header_size);
  if (is_tfrecord(bytes_of(start))) {
    return FileCompression::none;
  }
  // A zlib stream names deflate as its method, in two bytes that are a multiple of 31.
  if (start.size() < 2 || (start[0] & 0x0F) != 8 ||
      load_big_endian(bytes_of(start).first(2)) % 31 != 0) {
    return FileCompression::detect;
  }
  try {
    const std::string inflated = read_inflated_start(path, header_size, FileCompression::zlib);
    return inflated.empty() || is_tfrecord(bytes_of(inflated)) ? FileCompression::zlib
                                                               : FileCompression::detect;
  } catch (const DataError&) {
    return FileCompression::detect;
  }
}

FormatReader tfrecord_format() {
  const auto read = [](const Candidate& candidate) {
    Scanner scanner;
    for (const fs::path& shard : shard_files(candidate, ShardFormat::tfrecord)) {
      scanner.scan(shard);
    }
    return DataFlow(scanner.finish(candidate.options.fields));
  };
  return {.name = "tfrecord",
          .takes = FormatReader::both,
          .options = {"fields", "split"},
          .fits = has_shards<ShardFormat::tfrecord>,
          .read = read,
          .joins_files = true,
          .reason = "it has records with TFRecord's checksums"};
}

}  // namespace stoker

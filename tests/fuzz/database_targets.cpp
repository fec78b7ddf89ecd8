// Other tools' databases: their containers, and the records in them.
#include <protozero/pbf_writer.hpp>

#include <numeric>

#include "base/encoding/checksum.h"
#include "formats/archives/tar.h"
#include "formats/databases/database_readers.h"
#include "formats/files/shard_names.h"
#include "formats/path_patterns.h"
#include "fuzz/reading.h"
#include "fuzz/target.h"
#include "fuzz/writing.h"
#include "support/support.h"

namespace stoker::fuzz {
namespace {

using namespace std::string_literals;
using std::uint16_t;
using std::uint32_t;
using std::uint64_t;

std::string tar_member(const std::string& name, const std::string& contents, char type = '0') {
  std::string header(tar_block_size, '\0');
  header.replace(0, name.size(), name);
  const std::string size = concat(std::oct, contents.size());
  header.replace(124, size.size(), size);
  header[156] = type;
  header.replace(257, 5, "ustar");
  return header + padded(contents, tar_block_size);
}

Seeds tar_seeds() {
  const std::string end(tar_block_size, '\0');
  return {tar_member("a/0.png", png_file()) + tar_member("a/0.cls", "7\n") + end,
          tar_member("pax", "14 path=1.wav\n11 size=60\n", 'x') + tar_member("x", wav_file()) +
              tar_member("1.txt", "a word") + end,
          tar_member("././@LongLink", "2.depth.npy", 'L') +
              tar_member("x", npy_file(noise(2, 2, 0))) + tar_member("2.bin", "") + end};
}

/// Gives every block that has the magic of a header its checksum.
void run_tar(const std::string& input) {
  std::string file = input;
  for (std::size_t at = 0; at + tar_block_size <= file.size(); at += tar_block_size) {
    if (file.compare(at + 257, 5, "ustar") == 0) {
      const Bytes block = bytes_of(file.replace(at + 148, 8, 8, ' ')).subspan(at, tar_block_size);
      const std::string sum = concat(std::oct, std::accumulate(block.begin(), block.end(), 0));
      file.replace(at + 148, sum.size(), sum);
    }
  }
  is_tar(bytes_of(input));
  open_and_read(put("shard.tar", file), {.format = "webdataset"});
}

/// One field of a protocol buffer.
std::string number_field(int field, std::int64_t number) {
  std::string message;
  protozero::pbf_writer(message).add_int64(field, number);
  return message;
}

std::string bytes_field(int field, const std::string& bytes) {
  std::string message;
  protozero::pbf_writer(message).add_bytes(field, bytes);
  return message;
}

std::string datum(const std::string& values) {
  return number_field(1, 3) + number_field(2, 1) + number_field(3, 2) + values + number_field(5, 7);
}

std::string tensor(int type, const std::string& fields) {
  return bytes_field(1, number_field(2, type) + fields);
}

std::string image_and_label_tensors() {
  return tensor(3, bytes_field(1, "\2\1") + bytes_field(5, "abcdef")) +
         tensor(3, bytes_field(5, "7"));
}

/// A Feature message, whose lists are numbered: bytes, floats, whole numbers.
std::string feature(int list, const std::string& values) {
  return bytes_field(list, bytes_field(1, values));
}

std::string named(const std::string& name, const std::string& value) {
  return bytes_field(1, bytes_field(1, name) + bytes_field(2, value));
}

std::string example() {
  return bytes_field(1, named("image/encoded", feature(1, png_file())) +
                            named("image/class/label", feature(3, "\7")) +
                            named("box", feature(2, little<float>(1, 2))) +
                            named("name", feature(1, "cat"))) +
         bytes_field(2, named("steps", bytes_field(1, feature(3, "\1\2"))));
}

/// Without its checksums.
std::string frame(const std::string& record) {
  return concat(little<uint64_t>(record.size()), "....", record, "....");
}

void read_frames(std::string file) {
  const auto seal_run = [&](std::size_t at, std::size_t size) {
    file.replace(at + size, 4, little<uint32_t>(masked_crc32c(bytes_of(file).subspan(at, size))));
  };
  for (std::size_t at = 0; at + 16 <= file.size();) {
    const auto size = std::min(load<uint64_t>(&bytes_of(file)[at]), file.size() - at - 16);
    seal_run(at, 8);
    seal_run(at + 12, size);
    at += 16 + size;
  }
  open_and_read(put("shard.tfrecord", file), {.format = "tfrecord"});
}

/// Calls a reader of LMDB's records with the parts of `input` for them.
template <typename Read>
void read_records(std::string_view input, const Read& read) {
  DataFiles files;
  std::string file;
  std::vector<LmdbEntry> entries;
  for (const std::string& record : parts_of(input, 1)) {
    entries.push_back({concat(entries.size()), {0, file.size(), record.size()}});
    file += record;
  }
  files.add(put("records", file));
  read_source(*read(std::move(files), std::move(entries)));
}

/// The first letter says what follows: Datum, TensorProtos or Example records, or a TFRecord file.
Seeds protobuf_seeds() {
  return {concat("D", datum(bytes_field(4, "abcdef")), separator,
                 datum(bytes_field(6, little<float>(1, 2, 3, 4, 5, 6)))),
          "D" + bytes_field(4, png_file()) + number_field(7, 1),
          "T" + image_and_label_tensors(),
          "T" + tensor(1, bytes_field(3, little<float>(1, 2)) + bytes_field(7, "x")) +
              tensor(9, number_field(4, 5) + bytes_field(7, "y")) +
              tensor(4, bytes_field(6, "a") + bytes_field(6, "b") + bytes_field(7, "z")),
          concat("E", example(), separator, example()),
          "F" + frame(example()) + frame(example())};
}

void run_protobuf(const std::string& input) {
  const std::string rest = input.substr(input.empty() ? 0 : 1);
  if (input.starts_with('D')) {
    read_records(rest, read_caffe);
  } else if (input.starts_with('T')) {
    read_records(rest, [](DataFiles files, const std::vector<LmdbEntry>& entries) {
      return read_torchrecord(std::move(files), {entries}, {});
    });
  } else if (input.starts_with('E')) {
    std::string file;
    for (const std::string& record : parts_of(rest, 1)) {
      file += frame(record);
    }
    read_frames(file);
  } else {
    read_frames(rest);
  }
}

std::string msgpack_text(std::string_view text) {
  return concat(static_cast<char>(0xA0 + text.size()), text);
}

std::string msgpack_bytes(std::string_view bytes) {
  return concat("\xC5", big<uint16_t>(bytes.size()), bytes);
}

Seeds msgpack_seeds() {
  const std::string array =
      concat("\x84", msgpack_text("nd"), "\xC3", msgpack_text("type"), msgpack_text(">i2"),
             msgpack_text("shape"), "\x92\1\2", msgpack_text("data"), msgpack_bytes("abcd"));
  const std::string point = concat("\x93", msgpack_bytes(png_file()), "\7", array);
  return {concat(point, separator, point),
          concat("\x83", msgpack_text("rows"), "\x92\x92\1\2\x92\3\xCB", big<double>(0.5),
                 msgpack_text("words"), "\x92", msgpack_text("a"), msgpack_text("b"),
                 msgpack_text("inner"), "\x81\5\xC2")};
}

void run_msgpack(const std::string& input) {
  read_records(input, [](DataFiles files, std::vector<LmdbEntry> entries) {
    return read_tensorpack(std::move(files), std::move(entries), {});
  });
}

/// Lays out the pages of LMDB 0.9, which start after two for the commits.
class LmdbWriter {
 public:
  static std::string node(const std::string& key, const std::string& value, int flags = 0) {
    return concat(little<uint32_t>(value.size()), little<uint16_t>(flags, key.size()), key, value);
  }
  static std::string link(uint64_t page) { return little<uint64_t>(page); }
  static std::string tree(uint64_t root, int entries) {
    return little<uint32_t>(page_size, 0) + little<uint64_t>(0, 0, 0, entries, root);
  }

  std::string overflow_node(const std::string& key, const std::string& value) {
    return concat(little<uint32_t>(value.size()), little<uint16_t>(1, key.size()), key,
                  link(add(4, 0, value)));
  }

  uint64_t leaf(const std::vector<std::string>& nodes) { return add_nodes(2, nodes); }
  uint64_t branch(const std::vector<std::string>& links) { return add_nodes(1, links); }

  std::string finish(const std::string& main) const {
    const std::string commit =
        concat(std::string(16, '\0'), little<uint32_t>(0xBEEFC0DE, 1), little<uint64_t>(0, 0),
               tree(-1, 0), main, little<uint64_t>(next_page() - 1, 1));
    return concat(padded(commit, page_size), padded(commit, page_size), pages_);
  }

 private:
  static constexpr std::size_t page_size = 256;

  uint64_t next_page() const { return 2 + pages_.size() / page_size; }

  uint64_t add(int flags, std::size_t table_end, const std::string& body) {
    const uint64_t number = next_page();
    pages_ += padded(link(number) + little<uint16_t>(0, flags, table_end, 0) + body, page_size);
    return number;
  }

  uint64_t add_nodes(int flags, const std::vector<std::string>& nodes) {
    const std::size_t table_end = 16 + 2 * nodes.size();
    std::string table;
    std::string body;
    for (const std::string& one : nodes) {
      table += little<uint16_t>(table_end + body.size());
      body += one;
    }
    return add(flags, table_end, table + body);
  }

  std::string pages_;
};

Seeds lmdb_seeds() {
  using Writer = LmdbWriter;
  Writer caffe;
  const std::string record = datum(bytes_field(4, "abcdef"));
  const uint64_t left = caffe.leaf({Writer::node("0_a.jpg", record)});
  const uint64_t right = caffe.leaf({caffe.overflow_node("1_b.jpg", record)});
  const uint64_t top = caffe.branch({Writer::link(left), Writer::link(right)});

  Writer tensorpack;
  const uint64_t points = tensorpack.leaf(
      {Writer::node("0", "\x92\1\2"), Writer::node("__keys__", "\x91" + msgpack_bytes("0"))});

  Writer torchrecord;
  const uint64_t shard = torchrecord.leaf({Writer::node("0", image_and_label_tensors())});
  const uint64_t shards = torchrecord.leaf({Writer::node("db0", Writer::tree(shard, 1), 2)});

  return {caffe.finish(Writer::tree(top, 2)), tensorpack.finish(Writer::tree(points, 2)),
          torchrecord.finish(Writer::tree(shards, 1))};
}

void run_lmdb(const std::string& input) { open_and_read(put("data.mdb", input).parent_path()); }

Seeds shard_name_seeds() {
  return {"{train,val}-0000{0..2}-of-00003.tar", "test/s{,-{08..10}}.tar"};
}

void run_shard_names(const std::string& input) {
  const std::vector<std::string> names = expand_braces(input.substr(0, 200), 100);
  const std::vector<std::string> splits = splits_of_names(names);
  const std::string split = splits.empty() ? "" : splits[0];
  expect(!names_in_split("names", names, split).empty(), "a split that was found has a name");
  check_no_shard_is_missing("names", names);
}

}  // namespace

std::vector<Target> database_targets() {
  return {{"tar", tar_seeds, run_tar},
          {"lmdb", lmdb_seeds, run_lmdb},
          {"protobuf", protobuf_seeds, run_protobuf},
          {"msgpack", msgpack_seeds, run_msgpack},
          {"shard_names", shard_name_seeds, run_shard_names}};
}

}  // namespace stoker::fuzz

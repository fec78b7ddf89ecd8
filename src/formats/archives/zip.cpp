// Records and their offsets are those of PKWARE's APPNOTE, section 4.3.
#include "formats/archives/zip.h"

#include <zlib.h>

#include <algorithm>

#include "base/threads/host.h"
#include "io/nameless_file.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

constexpr std::uint16_t stored_method = 0;
constexpr std::uint64_t compressed_piece_size = std::uint64_t{1} << 20;

[[noreturn]] void throw_damaged_zip(std::string_view cause) {
  throw DataError("damaged zip: ", cause);
}

template <typename T>
T number_at(std::string_view record, std::size_t offset) {
  if (offset + sizeof(T) > record.size()) {
    throw_damaged_zip("a record of its directory is cut short");
  }
  return load<T>(&bytes_of(record)[offset]);
}

std::string read_record(const File& file, std::uint64_t offset, std::size_t size,
                        std::string_view signature = {}) {
  std::string record(size, '\0');
  if (offset > file.size()) {
    throw_damaged_zip("its directory points beyond its end");
  }
  file.read_at(offset, memory_of(record.data(), size));
  if (!record.starts_with(signature)) {
    throw_damaged_zip(concat("the record at byte ", offset, " is not what it should be"));
  }
  return record;
}

struct Directory {
  std::uint64_t offset;
  std::uint64_t entries;
};

/// The end record is the last thing in the file, but for a comment.
Directory find_directory(const File& file) {
  constexpr std::size_t end_size = 22;
  constexpr std::size_t locator_size = 20;
  const std::uint64_t size = std::min<std::uint64_t>(file.size(), locator_size + end_size + 0xFFFF);
  const std::string tail = read_record(file, file.size() - size, size);
  const std::size_t end = tail.rfind("PK\x05\x06");
  if (end == std::string::npos || end + end_size > size) {
    throw_damaged_zip("it has no directory, so it is probably truncated");
  }
  if (end < locator_size || tail.substr(end - locator_size, 4) != "PK\x06\x07") {
    return {number_at<std::uint32_t>(tail, end + 16), number_at<std::uint16_t>(tail, end + 10)};
  }
  const auto long_end = number_at<std::uint64_t>(tail, end - locator_size + 8);
  const std::string record = read_record(file, long_end, 56, "PK\x06\x06");
  return {number_at<std::uint64_t>(record, 48), number_at<std::uint64_t>(record, 32)};
}

/// The zip64 block of the extra field holds, in this order, the numbers that did not fit.
void take_long_numbers(std::string_view extra, ZipMember& member) {
  constexpr std::uint16_t zip64_block = 1;
  for (std::size_t at = 0; at + 4 <= extra.size();
       at += 4 + number_at<std::uint16_t>(extra, at + 2)) {
    std::size_t next = at + 4;
    for (std::uint64_t* number : {&member.size, &member.stored_size, &member.header_offset}) {
      if (number_at<std::uint16_t>(extra, at) == zip64_block && *number == 0xFFFFFFFF) {
        *number = number_at<std::uint64_t>(extra, next);
        next += sizeof(std::uint64_t);
      }
    }
  }
}

FileRange stored_range(const fs::path& archive, const ZipMember& member) {
  if (member.is_encrypted) {
    throw DataError("encrypted zip files are not supported");
  }
  if (member.method != stored_method && member.method != Z_DEFLATED) {
    throw DataError("zip compression method ", member.method, " is not supported, only deflate");
  }
  const auto file = std::make_shared<const File>(archive);
  const std::string header = read_record(*file, member.header_offset, 30, "PK\x03\x04");
  const std::uint64_t offset = member.header_offset + header.size() +
                               number_at<std::uint16_t>(header, 26) +
                               number_at<std::uint16_t>(header, 28);
  constexpr std::uint64_t best_deflate_ratio = 1032;
  const bool sizes_agree = member.method == stored_method
                               ? member.size == member.stored_size
                               : member.size / best_deflate_ratio <= member.stored_size;
  if (!sizes_agree || member.stored_size > file->size() - std::min(offset, file->size())) {
    throw_damaged_zip("a member's size does not fit the file");
  }
  return {file, offset, member.stored_size};
}

class Inflater {
 public:
  explicit Inflater(FileRange input) : left_(std::move(input)) {
    if (inflateInit2(&stream_, -MAX_WBITS) != Z_OK) {
      throw std::bad_alloc();
    }
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  void fill(std::span<std::uint8_t> output) {
    stream_.next_out = output.data();
    stream_.avail_out = output.size();
    while (stream_.avail_out > 0) {
      if (stream_.avail_in == 0) {
        read_piece();
      }
      const int code = inflate(&stream_, Z_NO_FLUSH);
      if (code != Z_OK && (code != Z_STREAM_END || stream_.avail_out > 0)) {
        throw_damaged_zip("its compressed data is corrupt");
      }
    }
  }

 private:
  void read_piece() {
    check_interrupt();
    piece_.resize(std::min(compressed_piece_size, left_.size));
    left_.file->read_at(left_.offset, piece_);
    left_.offset += piece_.size();
    left_.size -= piece_.size();
    stream_.next_in = piece_.data();
    stream_.avail_in = piece_.size();
  }

  FileRange left_;
  std::vector<std::uint8_t> piece_;
  z_stream stream_{};
};

}  // namespace

std::vector<ZipMember> list_zip(const fs::path& archive) {
  const File file(archive);
  Directory directory = find_directory(file);
  std::vector<ZipMember> members;
  while (members.size() < directory.entries) {
    check_interrupt();
    const std::string entry = read_record(file, directory.offset, 46, "PK\x01\x02");
    const auto name_size = number_at<std::uint16_t>(entry, 28);
    const std::string rest = read_record(file, directory.offset + entry.size(),
                                         name_size + number_at<std::uint16_t>(entry, 30));
    members.push_back({.name = rest.substr(0, name_size),
                       .size = number_at<std::uint32_t>(entry, 24),
                       .stored_size = number_at<std::uint32_t>(entry, 20),
                       .header_offset = number_at<std::uint32_t>(entry, 42),
                       .crc = number_at<std::uint32_t>(entry, 16),
                       .method = number_at<std::uint16_t>(entry, 10),
                       .is_encrypted = (number_at<std::uint16_t>(entry, 8) & 1) != 0});
    take_long_numbers(std::string_view(rest).substr(name_size), members.back());
    directory.offset += entry.size() + rest.size() + number_at<std::uint16_t>(entry, 32);
  }
  return members;
}

std::string read_zip_start(const fs::path& archive, const ZipMember& member, std::size_t count) {
  const FileRange range = stored_range(archive, member);
  std::string start(std::min<std::uint64_t>(count, member.size), '\0');
  if (member.method == stored_method) {
    range.file->read_at(range.offset, memory_of(start.data(), start.size()));
  } else {
    Inflater(range).fill(memory_of(start.data(), start.size()));
  }
  return start;
}

FileRange open_zip_member(const fs::path& archive, const ZipMember& member) {
  FileRange range = stored_range(archive, member);
  if (member.method == stored_method) {
    return range;
  }
  std::unique_ptr<File> copy = create_nameless_file(member.size);
  Inflater inflater(range);
  std::vector<std::uint8_t> piece;
  uLong crc = 0;
  for (std::uint64_t left = member.size; left > 0; left -= piece.size()) {
    piece.resize(std::min(compressed_piece_size, left));
    inflater.fill(piece);
    crc = crc32(crc, piece.data(), piece.size());
    copy->write(piece);
  }
  if (crc != member.crc) {
    throw_damaged_zip("the checksum does not match");
  }
  return {std::move(copy), 0, member.size};
}

}  // namespace stoker

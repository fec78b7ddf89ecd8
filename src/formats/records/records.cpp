#include "formats/records/records.h"

#include <algorithm>

#include "base/encoding/checksum.h"
#include "base/encoding/text.h"
#include "base/threads/host.h"
#include "formats/files/file_marks.h"
#include "io/kept_files.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

constexpr std::uint64_t window_bytes = 4096;
constexpr std::int64_t fingerprinted_records = 64;

}  // namespace

void check_record_size(std::uint64_t size) {
  if (size > max_record_bytes) {
    throw DataError("a record of ", size, " bytes is beyond the limit of ", max_record_bytes);
  }
}

std::size_t DataFiles::add(const fs::path& path, FileCompression compression) {
  return add(path, open_inflated(path, compression));
}

std::size_t DataFiles::add(const fs::path& path, std::unique_ptr<File> file) {
  Entry entry{path, nullptr, 0, file->size()};
  if (file->path() == path) {
    entry.file = keep_open_within_budget(std::move(file));
  } else if (!inflated_) {
    entry.file = inflated_ = std::move(file);
  } else {
    entry.start = inflated_->size();
    inflated_->write(*file);
    entry.file = inflated_;
  }
  entries_.push_back(std::move(entry));
  return entries_.size() - 1;
}

void DataFiles::watch(std::size_t file, std::uint64_t offset) {
  const auto value = load<std::uint64_t>(read({file, offset, sizeof(std::uint64_t)}).data());
  entries_[file].watched = {offset, value};
}

void DataFiles::check(const Extent& extent) const {
  const std::uint64_t total = size(extent.file);
  if (extent.size > total || extent.offset > total - extent.size) {
    throw DataError("the file was cut short: ", extent.size, " bytes should follow byte ",
                    extent.offset, ", but it has ", total, " in all");
  }
}

Array DataFiles::read(const Extent& extent) const {
  check_record_size(extent.size);
  check(extent);
  const Entry& entry = entries_[extent.file];
  Array bytes(byte_type(extent.size));
  std::optional<File> reopened;
  const File& file = entry.file ? *entry.file : reopened.emplace(entry.path);
  file.read_at(entry.start + extent.offset, bytes.bytes());
  if (entry.watched) {
    std::uint64_t value = 0;
    file.read_at(entry.start + entry.watched->first, memory_of(&value));
    if (value != entry.watched->second) {
      // Not a DataError or an IoError, which `skip_bad` would pass over.
      throw UsageError(entry.path.string(), ": the database was written to after it was opened; ",
                       "open it again once its writer has finished");
    }
  }
  return bytes;
}

void DataFiles::will_read(const Extent& extent) const {
  quietly([&] {
    const Entry& entry = entries_[extent.file];
    std::optional<File> reopened;
    (entry.file ? *entry.file : reopened.emplace(entry.path))
        .will_read(entry.start + extent.offset, extent.size);
  });
}

Bytes Window::at(std::uint64_t offset, std::uint64_t size) {
  files_.check({file_, offset, size});
  if (offset < start_ || offset + size > start_ + held_.bytes().size()) {
    check_interrupt();
    held_ = files_.read(
        {file_, offset, std::max(size, std::min(window_bytes, files_.size(file_) - offset))});
    start_ = offset;
  }
  return held_.bytes().subspan(offset - start_, size);
}

std::string Records::place(std::int64_t index) const {
  const std::size_t file = extents.at(index).file;
  const auto first = std::ranges::lower_bound(extents, file, {}, &Extent::file);
  return concat(files.path(file).string(), ", record ", index - (first - extents.begin()));
}

void RecordSource::will_read(std::int64_t begin, std::int64_t end) const {
  for (std::int64_t index = begin; index < end; ++index) {
    const auto [file, offset, size] = records_.extents.at(index);
    announce_ ? announce_(records_, index)
              : records_.files.will_read({file, offset, size + records_.trailer_size});
  }
}

std::string RecordSource::fingerprint() const {
  Hasher hasher;
  for (const Extent& extent : records_.extents) {
    hasher.add(static_cast<std::int64_t>(extent.size));
  }
  const std::int64_t count = std::min(size(), fingerprinted_records);
  for (std::int64_t probe = 0; probe < count; ++probe) {
    try {
      hasher.add(decode_(records_, probe * size() / count));
    } catch (const DataError&) {  // NOLINT(bugprone-empty-catch)
      // Reading that record will report it.
    }
  }
  return hasher.hex();
}

std::string RecordSource::stamp() const {
  return stamp_of(fingerprint(),
                  [this](const auto& visit) { records_.files.for_each_path(visit); });
}

void refuse_fields(const std::vector<std::string>& fields) {
  if (!fields.empty()) {
    throw UsageError("its records have names of their own, so the fields ", quoted_list(fields),
                     " do not apply; use select or rename on the flow");
  }
}

}  // namespace stoker

#include "io/remote/page_cache.h"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <thread>

#include "base/encoding/checksum.h"
#include "base/encoding/text.h"
#include "base/numbers.h"
#include "base/threads/fork.h"
#include "stoker/base/warning.h"

namespace stoker {
namespace {

constexpr std::uint64_t cache_format = 0x31'45'48'43'4B'4F'54'53;  // "STOKCHE1"
constexpr std::uint64_t frame_size = 4096;
constexpr std::uint64_t frame_contents = frame_size - sizeof(std::uint64_t);
constexpr std::uint64_t frames_in_page = PageCache::page_size / frame_contents;
constexpr std::uint64_t least_capacity = 8 * frames_in_page * frame_size;

struct TableEntry {
  /// 0 in one that is free.
  std::uint64_t key = 0;
  std::uint64_t position = 0;
};
using Bucket = std::array<TableEntry, 16>;

constexpr std::uint64_t table_start = 4096;

/// A position is the ring's lap in its upper bits, and the offset in the others.
constexpr std::uint64_t one_lap = std::uint64_t{1} << 48;
constexpr std::uint64_t overwritten = UINT64_MAX;

std::uint64_t offset_in_ring(std::uint64_t position) { return position % one_lap; }

/// How many bytes were written since `position`.
std::uint64_t age_of(std::uint64_t position, std::uint64_t head, std::uint64_t capacity) {
  const std::uint64_t distance = head - position;
  const std::uint64_t age = distance < one_lap / 2 ? distance : distance - one_lap + capacity;
  return age < capacity && offset_in_ring(position) < capacity ? age : overwritten;
}

std::uint64_t key_of(const PageId& page) { return checksum(memory_of(&page)) | 1; }

std::uint64_t size_in_ring(std::uint64_t size) {
  return size + divide_up(size, frame_contents) * sizeof(std::uint64_t);
}

/// Room for objects of 2 KiB. The table is a sparse file, so what is never used takes no space.
std::uint64_t buckets_for(std::uint64_t max_bytes) {
  return std::min(std::bit_ceil(max_bytes / 2048 / Bucket().size()), std::uint64_t{1} << 22);
}

ForkSafeMutex& header_mutex() {
  static auto* const mutex = new ForkSafeMutex;
  return *mutex;
}

}  // namespace

/// Its methods say whether they succeeded, since a cache goes on without what has failed.
class PageCache::Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { ::close(number_); }

  int get() const { return number_; }

  bool read(std::uint64_t offset, std::span<std::uint8_t> buffer) const {
    return ::pread(number_, buffer.data(), buffer.size(), static_cast<off_t>(offset)) ==
           std::ssize(buffer);
  }
  bool write(std::uint64_t offset, Bytes bytes) const {
    return ::pwrite(number_, bytes.data(), bytes.size(), static_cast<off_t>(offset)) ==
           std::ssize(bytes);
  }
  bool resize(std::uint64_t size) const {
    return ::ftruncate(number_, static_cast<off_t>(size)) == 0;
  }
  bool cut_to(std::uint64_t size) const {
    return ::lseek(number_, 0, SEEK_END) <= static_cast<off_t>(size) || resize(size);
  }

  /// These locks are the process's: they end with it, and no child inherits them. False only if
  /// another process has one.
  bool set_lock(decltype(flock::l_type) type, std::uint64_t start, std::uint64_t count) const {
    const struct flock range = {.l_type = type,
                                .l_whence = SEEK_SET,
                                .l_start = static_cast<off_t>(start),
                                .l_len = static_cast<off_t>(count)};
    return ::fcntl(number_, F_SETLK, &range) == 0 || (errno != EAGAIN && errno != EACCES);
  }

 private:
  int number_;
};

PageCache::PageCache(fs::path name, int table, int ring, std::uint64_t max_bytes)
    : name_(std::move(name)),
      table_(std::make_shared<Descriptor>(table)),
      ring_(std::make_shared<Descriptor>(ring)) {
  set_limit(max_bytes);
}

PageCache::Header PageCache::header() const {
  Header header;
  if (!table_->read(0, memory_of(&header)) || header.format != cache_format ||
      header.bucket_count == 0 || header.capacity < least_capacity) {
    return {0, least_capacity, bucket_count_, 0};
  }
  bucket_count_.store(header.bucket_count, std::memory_order_relaxed);
  return header;
}

void PageCache::change_header(const std::function<void(Header&)>& change) {
  const std::lock_guard lock(header_mutex());
  // Whoever holds the lock for so long has been stopped, and is not waited for again.
  bool is_locked = table_->set_lock(F_WRLCK, 0, 1);
  for (int attempt = 0; !is_locked && !is_lock_stuck_ && attempt < 500; ++attempt) {
    std::this_thread::sleep_for(std::chrono::microseconds(50));
    is_locked = table_->set_lock(F_WRLCK, 0, 1);
  }
  is_lock_stuck_ = !is_locked;
  Header changed = header();
  change(changed);
  changed.format = cache_format;
  table_->write(0, memory_of(&changed));
  table_->set_lock(F_UNLCK, 0, 1);
}

void PageCache::set_limit(std::uint64_t max_bytes) {
  bool is_ready = true;
  change_header([&](Header& header) {
    // A table of about the right size is kept, and with it all that is in the ring.
    if (const std::uint64_t wanted = buckets_for(max_bytes); header.format != cache_format ||
                                                             header.bucket_count > 4 * wanted ||
                                                             header.bucket_count < wanted / 16) {
      header = {.bucket_count = wanted};
      is_ready = table_->resize(0) && ring_->resize(0);
    }
    const std::uint64_t table_size = table_start + header.bucket_count * sizeof(Bucket);
    header.capacity = (max_bytes - table_size) / frame_size * frame_size;
    is_ready = is_ready && table_->resize(table_size) && ring_->cut_to(header.capacity);
  });
  if (!is_ready || header().format != cache_format) {
    throw IoError(std::error_code(errno, std::generic_category()), name_.string(),
                  ": cannot set up the cache");
  }
}

// Neighbours share a bucket, so that a large object touches few pages of the table.
std::uint64_t PageCache::bucket_of(const PageId& page) const {
  const std::uint64_t count = bucket_count_.load(std::memory_order_relaxed);
  return table_start + (page.object + page.number / 4) % count * sizeof(Bucket);
}

std::optional<PageCache::Slot> PageCache::find(const PageId& page) const {
  const std::uint64_t start = bucket_of(page);
  Bucket bucket{};
  table_->read(start, memory_of(&bucket));
  const auto* const entry = std::ranges::find(bucket, key_of(page), &TableEntry::key);
  if (entry == bucket.end()) {
    return std::nullopt;
  }
  return Slot{start + (entry - bucket.begin()) * sizeof(TableEntry), entry->position};
}

bool PageCache::read(const PageId& page, std::uint64_t size, std::uint64_t offset,
                     std::span<std::uint8_t> buffer) const {
  const std::optional<Slot> slot = find(page);
  if (!slot) {
    return false;
  }
  std::uint64_t frame = offset / frame_contents;
  const std::uint64_t end =
      std::min(divide_up(offset + buffer.size(), frame_contents) * frame_size, size_in_ring(size));
  thread_local std::vector<std::uint8_t> frames(frames_in_page * frame_size);
  std::span rest = std::span(frames).first(end - frame * frame_size);
  bool is_sound = ring_->read(offset_in_ring(slot->position) + frame * frame_size, rest);
  const std::uint64_t key = key_of(page);
  for (offset %= frame_contents; is_sound && !rest.empty(); offset = 0, ++frame) {
    const Bytes contents = rest.first(std::min(rest.size(), frame_size) - sizeof(key));
    is_sound = checksum(contents, key + frame) == load<std::uint64_t>(&rest[contents.size()]);
    const std::size_t count = std::min(contents.size() - offset, buffer.size());
    std::ranges::copy(contents.subspan(offset, count), buffer.begin());
    buffer = buffer.subspan(count);
    rest = rest.subspan(contents.size() + sizeof(key));
  }
  if (const TableEntry none; !is_sound) {
    table_->write(slot->offset, memory_of(&none));
  }
  return is_sound;
}

void PageCache::will_read(const PageId& page) const {
  if (const std::optional<Slot> slot = find(page)) {
    posix_fadvise(ring_->get(), static_cast<off_t>(offset_in_ring(slot->position)),
                  frames_in_page * frame_size, POSIX_FADV_WILLNEED);
  }
}

bool PageCache::holds(const PageId& page, std::uint64_t max_age) const {
  const std::optional<Slot> slot = find(page);
  if (!slot) {
    return false;
  }
  const Header now = header();
  const std::uint64_t age = age_of(slot->position, now.head, now.capacity);
  return age != overwritten && age <= max_age;
}

std::uint64_t PageCache::reserve(std::uint64_t size) {
  // Whole blocks are overwritten without first being read from the disk.
  const std::uint64_t alignment = size > 4 * frame_size ? frame_size : sizeof(std::uint64_t);
  std::uint64_t position = 0;
  change_header([&](Header& header) {
    position = divide_up(header.head, alignment) * alignment;
    if (offset_in_ring(position) + size > header.capacity) {
      position += one_lap - offset_in_ring(position);
      ring_->cut_to(header.capacity);  // A slow writer may have missed a lower limit.
    }
    header.head = position + size;
  });
  return position;
}

void PageCache::write(const PageId& page, Bytes contents) {
  const std::uint64_t size = size_in_ring(contents.size());
  const std::uint64_t key = key_of(page);
  std::array<std::uint64_t, frames_in_page> checksums{};
  std::array<iovec, 2 * frames_in_page> pieces{};
  std::size_t frame = 0;
  for (; !contents.empty(); ++frame) {
    const Bytes part = contents.first(std::min(contents.size(), frame_contents));
    checksums.at(frame) = checksum(part, key + frame);
    pieces[2 * frame] = {const_cast<std::uint8_t*>(part.data()), part.size()};
    pieces[2 * frame + 1] = {&checksums[frame], sizeof(key)};
    contents = contents.subspan(part.size());
  }
  const std::uint64_t position = reserve(size);
  const ssize_t written = ::pwritev(ring_->get(), pieces.data(), static_cast<int>(2 * frame),
                                    static_cast<off_t>(offset_in_ring(position)));
  if (written == static_cast<ssize_t>(size)) {
    publish(page, position);
  } else {
    shrink_after_failure(position, written < 0 ? errno : ENOSPC);
  }
}

void PageCache::publish(const PageId& page, std::uint64_t position) {
  const TableEntry entry{key_of(page), position};
  // Under the header's lock, since two writers could choose one slot.
  change_header([&](const Header& now) {
    const std::uint64_t start = bucket_of(page);
    Bucket bucket{};
    table_->read(start, memory_of(&bucket));
    const auto* slot = std::ranges::find(bucket, entry.key, &TableEntry::key);
    if (slot == bucket.end()) {
      slot = std::ranges::max_element(bucket, {}, [&](const TableEntry& one) {
        return one.key == 0 ? overwritten : age_of(one.position, now.head, now.capacity);
      });
    }
    table_->write(start + (slot - bucket.cbegin()) * sizeof(entry), memory_of(&entry));
  });
}

// What the ring has already can be overwritten even on a full disk.
void PageCache::shrink_after_failure(std::uint64_t position, int error) {
  const std::uint64_t room = std::max(offset_in_ring(position), least_capacity);
  change_header([&](Header& header) { header.capacity = std::min(header.capacity, room); });
  if (!has_warned_.exchange(true)) {
    warn(concat(name_.string(), ": the cache stays at ",
                format_bytes(static_cast<std::int64_t>(room)),
                ", since it cannot grow: ", std::generic_category().message(error)));
  }
}

bool PageCache::claim(const PageId& first, std::uint64_t count) const {
  return ring_->set_lock(F_WRLCK, first.object / 4 + first.number, count);
}

void PageCache::release(const PageId& first, std::uint64_t count) const {
  ring_->set_lock(F_UNLCK, first.object / 4 + first.number, count);
}

}  // namespace stoker

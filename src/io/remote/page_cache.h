#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "io/volume.h"
#include "stoker/io/cache.h"

namespace stoker {

/// A part of one version of one object.
struct PageId {
  std::uint64_t object = 0;
  std::uint64_t number = 0;
};

/// Pages of objects, in two files that any number of threads and processes use at once.
///
/// One file is a ring, in which new pages overwrite the oldest, so it cannot outgrow its limit. The
/// other is a hash table that says where a page was put. Neither is trusted: each 4 KiB of the ring
/// ends in a checksum that is seeded with the page's name. A race, a kill or damage therefore costs
/// a page and never gives wrong bytes, and nobody has to wait for a process that hangs.
class PageCache {
 public:
  /// With its checksums, a page takes 128 KiB. An object's last page is shorter.
  static constexpr std::uint64_t page_size = std::uint64_t{32} * 4088;

  /// Makes the folder if need be, and sets its limit for all who use it.
  static std::shared_ptr<PageCache> in_folder(const Cache& settings);
  /// A small one that lasts while anyone in this process holds it.
  static std::shared_ptr<PageCache> in_memory();

  /// Takes both descriptors over. `name` is for messages.
  PageCache(fs::path name, int table, int ring, std::uint64_t max_bytes);

  /// The size of the ring.
  std::uint64_t capacity() const { return header().capacity; }
  /// Changes with each page that anyone writes.
  std::uint64_t head() const { return header().head; }
  /// It holds for all who use the files.
  void set_limit(std::uint64_t max_bytes);

  /// Fills `buffer` from `offset` in a page of `size` bytes. False if the page is not there.
  bool read(const PageId& page, std::uint64_t size, std::uint64_t offset,
            std::span<std::uint8_t> buffer) const;
  /// Has the system fetch the page from the disk.
  void will_read(const PageId& page) const;
  /// Whether the page is there, and at most `max_age` bytes were written after it.
  bool holds(const PageId& page, std::uint64_t max_age) const;
  /// A failure, such as a full disk, only leaves the page out.
  void write(const PageId& page, Bytes contents);

  /// Tells other processes that this one is fetching `count` pages, until `release` or its end.
  /// False if another has said so of any of them.
  bool claim(const PageId& first, std::uint64_t count) const;
  void release(const PageId& first, std::uint64_t count) const;

 private:
  struct Header {
    std::uint64_t format = 0;
    std::uint64_t capacity = 0;
    std::uint64_t bucket_count = 0;
    /// Where the next page goes.
    std::uint64_t head = 0;
  };
  /// A place in the table, and the place in the ring that it names.
  struct Slot {
    std::uint64_t offset = 0;
    std::uint64_t position = 0;
  };
  class Descriptor;

  Header header() const;
  std::uint64_t bucket_of(const PageId& page) const;
  std::optional<Slot> find(const PageId& page) const;
  /// Changes the header, as a rule while no other thread or process does.
  void change_header(const std::function<void(Header&)>& change);
  std::uint64_t reserve(std::uint64_t size);
  void publish(const PageId& page, std::uint64_t position);
  void shrink_after_failure(std::uint64_t position, int error);

  fs::path name_;
  std::shared_ptr<const Descriptor> table_;
  std::shared_ptr<const Descriptor> ring_;
  /// As the header last had it.
  mutable std::atomic<std::uint64_t> bucket_count_ = 1;
  bool is_lock_stuck_ = false;
  std::atomic<bool> has_warned_ = false;
};

}  // namespace stoker

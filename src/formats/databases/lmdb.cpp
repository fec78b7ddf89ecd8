// The file is an array of pages. Pages 0 and 1 describe the last two commits. A branch or leaf page
// has a header, a table of offsets and the nodes that these point to. A large value lies on pages
// of its own, behind one header. This is the layout of 64-bit little-endian machines.
#include "formats/databases/lmdb.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <optional>

#include "base/encoding/text.h"
#include "base/threads/host.h"
#include "formats/files/survey.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

constexpr std::uint32_t lmdb_magic = 0xBEEFC0DE;
constexpr std::size_t magic_search_bytes = 28;
constexpr std::uint64_t no_page = ~std::uint64_t{0};
constexpr int max_depth = 32;

constexpr std::uint16_t branch_page = 1;
constexpr std::uint16_t leaf_page = 2;
constexpr std::uint16_t overflow_node = 1;
constexpr std::uint16_t database_node = 2;
constexpr std::uint16_t allows_duplicates = 4;

struct Tree {
  /// Only in the tree of free pages.
  std::uint32_t page_size;
  std::uint16_t flags;
  std::uint16_t depth;
  std::array<std::uint64_t, 3> page_counts;
  std::uint64_t entries;
  std::uint64_t root;
};

struct Commit {
  std::uint32_t magic;
  std::uint32_t version;
  std::uint64_t address;
  std::uint64_t map_size;
  Tree free_pages;
  Tree main;
  std::uint64_t last_page;
  std::uint64_t number;
};

/// The end of a page's header, which starts with the page's own number.
struct PageHeaderEnd {
  std::uint16_t unused;
  std::uint16_t flags;
  std::uint16_t table_end;
  std::uint16_t nodes_start;
};

/// The key follows, and in a leaf then the value or the number of its first page. In a branch, size
/// and flags together are the number of a page.
struct Node {
  std::uint32_t size;
  std::uint16_t flags;
  std::uint16_t key_size;
};

/// The size of a page's header, which the magic number follows: 16 in LMDB 0.9, 24 in LMDB 1.0, and
/// 12 on 32-bit machines.
std::optional<std::size_t> find_magic(Bytes start) {
  for (const std::size_t offset : {16, 24, 12}) {
    if (start.size() >= offset + 4 && load<std::uint32_t>(&start[offset]) == lmdb_magic) {
      return offset;
    }
  }
  return std::nullopt;
}

Bytes part_of(Bytes page, std::uint64_t offset, std::uint64_t size) {
  if (offset + size > page.size()) {
    throw DataError("damaged LMDB: an entry lies outside its page");
  }
  return page.subspan(offset, size);
}

template <typename T>
T load_from(Bytes page, std::uint64_t offset) {
  return load<T>(part_of(page, offset, sizeof(T)).data());
}

class Walker {
 public:
  Walker(const DataFiles& files, std::size_t file) : files_(files), file_(file) {
    header_size_ = find_magic(files.read({file, 0, magic_search_bytes}).bytes()).value_or(0);
    if (header_size_ < 16) {
      throw DataError(header_size_ == 0 ? "this is not an LMDB file"
                                        : "LMDB files from 32-bit machines are not supported");
    }
    const Commit first = read_commit(0);
    page_size_ = first.free_pages.page_size;
    if (!std::has_single_bit(page_size_) || page_size_ < 256 || page_size_ > (1 << 16)) {
      throw DataError(
          "damaged LMDB: expected a page size that is a power of two from 256 to 65536, got ",
          page_size_);
    }
    const Commit second = read_commit(page_size_);
    commit_ = second.number > first.number ? second : first;
    next_commit_at_ = (second.number > first.number ? 0 : page_size_) + header_size_;
    pages_left_ = files.size(file) / page_size_;
  }

  const Tree& main() const { return commit_.main; }
  /// Where the next commit will write its number.
  std::uint64_t next_number_at() const { return next_commit_at_ + offsetof(Commit, number); }

  std::vector<LmdbEntry> list(const Tree& tree) {
    if ((tree.flags & allows_duplicates) != 0) {
      throw DataError("an LMDB with several values for a key is not supported");
    }
    if (tree.root != no_page) {
      walk(tree.root, 0);
    }
    if (entries_.size() != tree.entries) {
      throw DataError("damaged LMDB: expected ", tree.entries, " entries, got ", entries_.size());
    }
    return std::move(entries_);
  }

 private:
  /// LMDB 1.0 counts offsets from the end of a page's header, and pads keys to an even length.
  bool is_new() const { return header_size_ == 24; }

  Commit read_commit(std::uint64_t offset) const {
    const auto commit =
        load<Commit>(files_.read({file_, offset + header_size_, sizeof(Commit)}).data());
    if (commit.magic != lmdb_magic) {
      throw DataError("damaged LMDB: expected a header at byte ", offset);
    }
    if (commit.version != (is_new() ? 3 : 1)) {
      throw DataError("version ", commit.version, " of the LMDB format is not supported");
    }
    return commit;
  }

  std::uint64_t offset_of(std::uint64_t page) const {
    if (page > commit_.last_page || page > no_page / page_size_) {
      throw DataError("damaged LMDB: there is no page ", page);
    }
    return page * page_size_;
  }

  void walk(std::uint64_t number, int depth) {  // NOLINT(misc-no-recursion)
    check_interrupt();
    const Array memory = files_.read({file_, offset_of(number), page_size_});
    const Bytes page = memory.bytes();
    const auto header = load_from<PageHeaderEnd>(page, header_size_ - sizeof(PageHeaderEnd));
    const int type = header.flags & (branch_page | leaf_page);
    // A sound tree has each page once, so the count also ends one that leads in circles.
    if (load<std::uint64_t>(page.data()) != number || (type != branch_page && type != leaf_page) ||
        depth > max_depth || pages_left_-- == 0) {
      throw DataError("damaged LMDB: page ", number, " is not part of its tree");
    }
    const std::size_t base = is_new() ? header_size_ : 0;
    for (std::size_t slot = header_size_; slot < base + header.table_end; slot += 2) {
      const std::size_t at = base + load_from<std::uint16_t>(page, slot);
      const auto node = load_from<Node>(page, at);
      if (type == branch_page) {
        walk(node.size | (std::uint64_t{node.flags} << 32), depth + 1);
      } else {
        add_entry(page, number, at + sizeof(Node), node);
      }
    }
  }

  void add_entry(Bytes page, std::uint64_t number, std::size_t key_start, const Node& node) {
    const std::size_t value_start = key_start + node.key_size + (is_new() ? node.key_size % 2 : 0);
    Extent value{file_, offset_of(number) + value_start, node.size};
    if ((node.flags & overflow_node) != 0) {
      value.offset = offset_of(load_from<std::uint64_t>(page, value_start)) + header_size_;
      files_.check(value);
    } else {
      part_of(page, value_start, node.size);
    }
    entries_.push_back({std::string(text_of(part_of(page, key_start, node.key_size))), value,
                        (node.flags & database_node) != 0});
  }

  const DataFiles& files_;
  std::size_t file_;
  std::size_t header_size_ = 0;
  std::uint64_t page_size_ = 0;
  std::uint64_t pages_left_ = 0;
  Commit commit_{};
  std::uint64_t next_commit_at_ = 0;
  std::vector<LmdbEntry> entries_;
};

}  // namespace

bool is_lmdb(const fs::path& path) {
  return survey::type_of(path) == fs::file_type::regular &&
         find_magic(bytes_of(survey::read_start(path, magic_search_bytes))).has_value();
}

std::size_t add_lmdb(DataFiles& files, const fs::path& path) {
  const std::size_t file = files.add(path);
  // No writer maps a file of another file system, where one more read would cost much.
  if (locate(path).volume == local_volume()) {
    with_place(path.string(), [&] { files.watch(file, Walker(files, file).next_number_at()); });
  }
  return file;
}

bool is_reserved_lmdb_key(std::string_view key) {
  return key.starts_with("__") && key.ends_with("__");
}

std::vector<LmdbEntry> list_lmdb(const DataFiles& files, std::size_t file) {
  return with_place(files.path(file).string(), [&] {
    Walker walker(files, file);
    return walker.list(walker.main());
  });
}

std::vector<LmdbEntry> list_lmdb(const DataFiles& files, const LmdbEntry& database) {
  return with_place(files.path(database.value.file).string(), [&] {
    const auto tree = load_from<Tree>(files.read(database.value).bytes(), 0);
    return Walker(files, database.value.file).list(tree);
  });
}

bool sort_by_number(std::vector<LmdbEntry>& entries) {
  const auto number_of = [](const LmdbEntry& entry) { return parse_integer(entry.key); };
  if (!std::ranges::all_of(entries, [&](const auto& entry) { return !!number_of(entry); })) {
    return false;
  }
  if (!std::ranges::is_sorted(entries, {}, number_of)) {
    std::ranges::stable_sort(entries, {}, number_of);
  }
  return true;
}

}  // namespace stoker

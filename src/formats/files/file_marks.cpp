#include "formats/files/file_marks.h"

#include <algorithm>
#include <deque>
#include <vector>

#include "base/numbers.h"
#include "base/threads/host.h"
#include "io/remote/view.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

constexpr std::uint64_t marked_piece_size = std::uint64_t{1} << 20;
constexpr std::size_t files_ahead = 128;

/// Zeros for a file that cannot be reached, which reading it will report.
FileStatus status_or_zeros(const fs::path& path) {
  check_interrupt();
  try {
    return status_of(path);
  } catch (const IoError&) {
    return {};
  }
}

/// Object storage is asked about many files at a time.
void for_each_status(const FileWalk& walk, const std::function<void(const FileStatus&)>& visit) {
  std::deque<fs::path> announced;
  const auto visit_down_to = [&](std::size_t count) {
    for (; announced.size() > count; announced.pop_front()) {
      visit(status_or_zeros(announced.front()));
    }
  };
  walk([&](const fs::path& path) {
    look_up_soon(announced.emplace_back(path));
    visit_down_to(files_ahead);
  });
  visit_down_to(0);
}

void mark_if_readable(Hasher& hasher, const fs::path& path) {
  try {
    if (type_of(path) == fs::file_type::regular) {
      mark_contents(hasher, File(path));
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // Reading that sample will report it.
  }
}

}  // namespace

void mark_contents(Hasher& hasher, const File& file) {
  constexpr std::uint64_t max_pieces = 64;
  const std::uint64_t size = file.size();
  hasher.add(static_cast<std::int64_t>(size));
  std::vector<std::uint8_t> buffer;
  for (std::uint64_t at = 0; at < size; at += std::max(marked_piece_size, size / max_pieces)) {
    check_interrupt();
    buffer.resize(std::min(marked_piece_size, size - at));
    file.read_at(at, buffer);
    hasher.add_bytes(buffer);
  }
}

std::string stamp_of(const std::string& fingerprint, const FileWalk& walk) {
  Hasher hasher;
  hasher.add(fingerprint);
  for_each_status(walk, [&](const FileStatus& status) {
    hasher.add(static_cast<std::int64_t>(status.size));
    hasher.add(status.modified / 1'000'000'000);
    hasher.add(status.modified % 1'000'000'000);
  });
  return hasher.hex();
}

std::string hash_of_files(const FileWalk& walk) {
  constexpr std::int64_t max_bytes_read = std::int64_t{256} << 20;
  constexpr std::int64_t max_files_read = 20'000;
  Hasher hasher;
  std::int64_t files = 0;
  std::int64_t bytes = 0;
  for_each_status(walk, [&](const FileStatus& status) {
    const auto size = static_cast<std::int64_t>(status.size);
    hasher.add(size);
    bytes += size;
    ++files;
  });
  const std::int64_t stride = std::max<std::int64_t>(
      {divide_up(bytes, max_bytes_read), divide_up(files, max_files_read), 1});
  std::int64_t number = 0;
  std::vector<fs::path> chosen;
  walk([&](const fs::path& path) {
    if (number++ % stride == 0) {
      chosen.push_back(path);
    }
  });
  // In object storage, small files are fetched many at a time.
  for (std::size_t at = 0; at < chosen.size() + files_ahead; ++at) {
    if (at < chosen.size() && status_or_zeros(chosen[at]).size <= marked_piece_size) {
      will_read_file(chosen[at]);
    }
    if (at >= files_ahead) {
      mark_if_readable(hasher, chosen[at - files_ahead]);
    }
  }
  return hasher.hex();
}

}  // namespace stoker

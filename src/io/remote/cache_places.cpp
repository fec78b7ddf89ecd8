// Where a PageCache lies, and how large it may be.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "base/checks.h"
#include "base/encoding/text.h"
#include "base/environment.h"
#include "base/threads/per_process.h"
#include "io/file.h"
#include "io/remote/page_cache.h"

namespace stoker {
namespace {

constexpr std::int64_t least_cache_bytes = std::int64_t{2} << 20;
constexpr std::int64_t most_cache_bytes = std::int64_t{1} << 46;
constexpr std::uint64_t memory_cache_bytes = std::uint64_t{256} << 20;
constexpr const char* table_name = "stoker-cache.table";
constexpr const char* ring_name = "stoker-cache.pages";

fs::path default_cache_folder() {
  for (const auto& [variable, below] : {std::pair("STOKER_CACHE_DIR", ""),
                                        {"XDG_CACHE_HOME", "/stoker/objects"},
                                        {"HOME", "/.cache/stoker/objects"}}) {
    if (const std::string folder = variable_or_empty(variable); !folder.empty()) {
      return folder + below;
    }
  }
  throw UsageError("there is no home folder for the cache; set STOKER_CACHE_DIR");
}

std::int64_t default_cache_bytes(const fs::path& folder) {
  if (const std::string text = variable_or_empty("STOKER_CACHE_BYTES"); !text.empty()) {
    if (const std::optional<std::int64_t> bytes = parse_integer(text)) {
      return *bytes;
    }
    throw UsageError("expected a number of bytes in STOKER_CACHE_BYTES, got '", text, "'");
  }
  std::error_code unknown;
  const std::uint64_t free = fs::space(folder, unknown).available;
  const std::uint64_t room = (unknown ? 0 : free) + status_of(folder / ring_name).size;
  return std::max(static_cast<std::int64_t>(room / 2), least_cache_bytes);
}

/// For its owner alone, since the bucket may be private.
int open_cache_file(const fs::path& path) {
  const int descriptor = ::open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
  if (descriptor < 0) {
    throw_cannot("open", path, std::errc{errno});
  }
  return descriptor;
}

int open_memory_file(const fs::path& name) {
  const int descriptor = ::memfd_create(name.c_str(), MFD_CLOEXEC);
  if (descriptor < 0) {
    throw_cannot("open", name, std::errc{errno});
  }
  return descriptor;
}

std::shared_ptr<PageCache> make_page_cache(const fs::path& folder, int (*open)(const fs::path&),
                                           std::uint64_t max_bytes) {
  const int table = open(folder / table_name);
  int ring = -1;
  try {
    ring = open(folder / ring_name);
  } catch (const IoError&) {
    ::close(table);
    throw;
  }
  return std::make_shared<PageCache>(folder, table, ring, max_bytes);
}

/// The caches that this process has open, by the identity of their ring. That in memory has 0.
class OpenCaches {
 public:
  std::shared_ptr<PageCache> find(std::uint64_t identity) {
    const std::lock_guard lock(mutex_);
    const auto found = caches_.find(identity);
    return found == caches_.end() ? nullptr : found->second.lock();
  }

  std::shared_ptr<PageCache> add(std::uint64_t identity, std::shared_ptr<PageCache> cache) {
    const std::lock_guard lock(mutex_);
    std::erase_if(caches_, [](const auto& entry) { return entry.second.expired(); });
    caches_[identity] = cache;
    return cache;
  }

 private:
  std::mutex mutex_;
  std::map<std::uint64_t, std::weak_ptr<PageCache>> caches_;
};

std::shared_ptr<PageCache> cache_in(const fs::path& folder, std::uint64_t max_bytes) {
  const auto identity = [&] { return status_of(folder / ring_name).identity; };
  OpenCaches& open = per_process<OpenCaches>();
  if (std::shared_ptr<PageCache> cache = identity() == 0 ? nullptr : open.find(identity())) {
    cache->set_limit(max_bytes);
    return cache;
  }
  std::shared_ptr<PageCache> cache = make_page_cache(folder, open_cache_file, max_bytes);
  return open.add(identity(), std::move(cache));
}

}  // namespace

std::shared_ptr<PageCache> PageCache::in_folder(const Cache& settings) {
  const fs::path folder = settings.folder.empty() ? default_cache_folder() : settings.folder;
  if (plain_path(folder).native().find("://") != std::string::npos) {
    throw UsageError("Cache: expected a folder on the local disk, got ",
                     plain_path(folder).string());
  }
  try {
    create_folder(folder, /*syncs=*/false);
    const std::int64_t limit =
        settings.max_bytes ? *settings.max_bytes : default_cache_bytes(folder);
    check_at_least("Cache: max_bytes", limit, least_cache_bytes);
    return cache_in(folder, std::min(limit, most_cache_bytes));
  } catch (const IoError& error) {
    // No IoError, which would pass for a fault of the file that was to be read.
    throw UsageError(error.what(), "; name a folder for the cache that can be written, in the ",
                     "option 'cache' or in STOKER_CACHE_DIR");
  }
}

std::shared_ptr<PageCache> PageCache::in_memory() {
  OpenCaches& open = per_process<OpenCaches>();
  const std::shared_ptr<PageCache> cache = open.find(0);
  return cache ? cache
               : open.add(0, make_page_cache("memory", open_memory_file, memory_cache_bytes));
}

}  // namespace stoker

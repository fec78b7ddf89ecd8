#include "io/remote/fetcher.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>
#include <tuple>
#include <utility>

#include "base/encoding/checksum.h"
#include "base/lists.h"
#include "base/numbers.h"
#include "base/threads/host.h"
#include "base/threads/per_process.h"
#include "io/remote/connections.h"

namespace stoker {
namespace {

/// A process that has claimed pages may have been stopped, if nothing is written to the cache for
/// so long, or if it takes so long. For a while after that, no other process is waited for.
constexpr std::chrono::seconds patience_with_silence{3};
constexpr std::chrono::seconds patience_with_claims{30};

/// The first run of those pages that the cache lacks.
std::optional<Pages> first_missing(const RemoteObject& object, Pages pages, std::uint64_t max_age) {
  const auto is_held = [&](std::uint64_t page) {
    return object.cache->holds(object.page(page), max_age);
  };
  while (pages.begin < pages.end && is_held(pages.begin)) {
    ++pages.begin;
  }
  Pages run{pages.begin, pages.begin + 1};
  while (run.end < pages.end && !is_held(run.end)) {
    ++run.end;
  }
  return pages.begin < pages.end ? std::optional(run) : std::nullopt;
}

/// Each reader adds its place to an error, and so needs one of its own. What cannot be copied is
/// for the reader that made the request, and the others ask again.
void rethrow_for_one_reader(const std::exception_ptr& error, bool has_made_request) {
  try {
    std::rethrow_exception(error);
  } catch (const IoError& failure) {
    // A plain copy would share its text, by a count that ThreadSanitizer cannot see.
    IoError own = failure;
    static_cast<std::runtime_error&>(own) = std::runtime_error(failure.what());
    throw IoError(own);
  } catch (...) {
    if (has_made_request) {
      throw;
    }
  }
}

/// A run of pages that one connection fetches. The Fetcher's mutex guards what changes.
struct PageRequest {
  PageRequest(std::shared_ptr<const RemoteObject> of_object, Pages run, FetchOptions how)
      : object(std::move(of_object)), pages(run), options(std::move(how)) {}

  std::shared_ptr<const RemoteObject> object;
  /// Those that are still to come.
  Pages pages;
  FetchOptions options;
  bool has_started = false;
  bool is_done = false;
  /// The pages that readers wait for. They get them from here, since the cache may fail to keep
  /// one.
  std::map<std::uint64_t, std::vector<std::uint8_t>> awaited;
  std::exception_ptr error;
  std::condition_variable progress;
};

class Fetcher {
 public:
  using Request = std::shared_ptr<PageRequest>;

  /// Of missing pages that nobody has asked for, the first run. Null if there is none.
  Request add(const std::shared_ptr<const RemoteObject>& object, Pages pages,
              const FetchOptions& options) {
    const std::lock_guard lock(mutex_);
    return add_locked(object, pages, options);
  }

  bool is_coming(const RemoteObject& object, std::uint64_t page) {
    const std::lock_guard lock(mutex_);
    return covering(object, page) != nullptr;
  }

  std::uint64_t bytes_coming() const { return pages_coming_ * PageCache::page_size; }

  void start(const Request& request, Urgency urgency) {
    run_on_connection([this, request] { run(*request); }, urgency);
  }

  /// False if the request that was to bring the page has ended without it.
  bool await(const std::shared_ptr<const RemoteObject>& object, Pages pages,
             const FetchOptions& options, const std::function<void(Bytes)>& take) {
    std::unique_lock lock(mutex_);
    const Request found = covering(*object, pages.begin);
    const Request request = found ? found : add_locked(object, pages, options);
    const std::vector<std::uint8_t>& page = request->awaited[pages.begin];
    if (!request->has_started) {
      start(request, Urgency::now);
    }
    const auto has_passed = [&] { return request->is_done || request->pages.begin > pages.begin; };
    while (!request->progress.wait_for(lock, poll_interval, has_passed)) {
      lock.unlock();
      check_interrupt();
      lock.lock();
    }
    if (page.empty() && request->error) {
      rethrow_for_one_reader(request->error, found == nullptr);
    }
    lock.unlock();
    if (!page.empty()) {
      take(page);
    }
    return !page.empty();
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Key = std::tuple<const PageCache*, std::uint64_t, std::uint64_t>;

  static Key key_at(const RemoteObject& object, std::uint64_t end_page) {
    return {object.cache.get(), object.key, end_page};
  }

  /// The first request for this object that ends after the page.
  Request next_after(const RemoteObject& object, std::uint64_t page) const {
    const auto next = coming_.upper_bound(key_at(object, page));
    return next != coming_.end() && next->first <= key_at(object, UINT64_MAX) ? next->second
                                                                              : nullptr;
  }

  Request covering(const RemoteObject& object, std::uint64_t page) const {
    const Request next = next_after(object, page);
    return next && next->pages.begin <= page ? next : nullptr;
  }

  Request add_locked(const std::shared_ptr<const RemoteObject>& object, Pages pages,
                     const FetchOptions& options) {
    while (const Request other = covering(*object, pages.begin)) {
      pages.begin = other->pages.end;
    }
    const Request next = next_after(*object, pages.begin);
    pages.end = std::min(
        {pages.end, pages.begin + options.most_pages, next ? next->pages.begin : UINT64_MAX});
    if (pages.begin >= pages.end) {
      return nullptr;
    }
    Request request = std::make_shared<PageRequest>(object, pages, options);
    pages_coming_ += pages.end - pages.begin;
    coming_.emplace(key_at(*object, pages.end), request);
    return request;
  }

  void run(PageRequest& request) {
    std::unique_lock lock(mutex_);
    if (std::exchange(request.has_started, true)) {
      return;
    }
    const Pages pages = request.pages;
    lock.unlock();
    const RemoteObject& object = *request.object;
    std::exception_ptr error;
    try {
      wait_for_other_processes(request, pages);
      fetch_missing(request, pages);
    } catch (...) {
      error = std::current_exception();
    }
    object.cache->release(object.page(pages.begin), pages.end - pages.begin);
    lock.lock();
    request.error = error;
    finish(request);
  }

  void finish(PageRequest& request) {
    if (!std::exchange(request.is_done, true)) {
      pages_coming_ -= request.pages.end - request.pages.begin;
      coming_.erase(key_at(*request.object, request.pages.end));
      request.progress.notify_all();
    }
  }

  /// A request that is given up ends under the lock, before another reader can come to wait for it.
  void check_wanted(PageRequest& request) {
    const std::lock_guard lock(mutex_);
    const bool is_awaited =
        request.awaited.lower_bound(request.pages.begin) != request.awaited.end();
    if (are_connections_closing() || (!is_awaited && request.options.wanted_by.expired())) {
      finish(request);
      throw Interrupted();
    }
  }

  void wait_for_other_processes(PageRequest& request, Pages pages) {
    const RemoteObject& object = *request.object;
    const Clock::time_point start = Clock::now();
    Clock::time_point last_write = start;
    std::uint64_t head = object.cache->head();
    check_wanted(request);
    while (!object.cache->claim(object.page(pages.begin), pages.end - pages.begin) &&
           Clock::now() > heeds_claims_from_.load()) {
      const Clock::time_point now = Clock::now();
      if (const std::uint64_t newest = object.cache->head(); newest != head) {
        head = newest;
        last_write = now;
      }
      if (now - last_write > patience_with_silence || now - start > patience_with_claims) {
        heeds_claims_from_ = now + patience_with_claims;
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
      check_wanted(request);
    }
  }

  void fetch_missing(PageRequest& request, Pages pages) {
    const RemoteObject& object = *request.object;
    while (const std::optional<Pages> run = first_missing(object, pages, request.options.max_age)) {
      fetch_run(request, *run);
      pages.begin = run->end;
    }
  }

  void fetch_run(PageRequest& request, Pages run) {
    const RemoteObject& object = *request.object;
    const std::uint64_t start = run.begin * PageCache::page_size;
    const std::uint64_t end = std::min(run.end * PageCache::page_size, object.info.size);
    std::vector<std::uint8_t> gathered;
    object.store->get(object.uri, object.info.version, start, end - start, [&](Bytes piece) {
      while (!piece.empty()) {
        const std::uint64_t size = object.size_of_page(run.begin);
        const Bytes part = piece.first(std::min(piece.size(), size - gathered.size()));
        piece = piece.subspan(part.size());
        if (part.size() < size) {
          gathered.reserve(size);
          append_all(gathered, part);
        }
        if (part.size() == size || gathered.size() == size) {
          deliver(request, run.begin++, part.size() == size ? part : gathered);
          gathered.clear();
        }
      }
    });
  }

  void deliver(PageRequest& request, std::uint64_t page, Bytes contents) {
    request.object->cache->write(request.object->page(page), contents);
    std::unique_lock lock(mutex_);
    pages_coming_ -= page + 1 - std::exchange(request.pages.begin, page + 1);
    if (const auto awaited = request.awaited.find(page); awaited != request.awaited.end()) {
      awaited->second.assign(contents.begin(), contents.end());
      request.progress.notify_all();
    }
    if (request.pages.begin == request.pages.end) {
      return finish(request);
    }
    lock.unlock();
    check_wanted(request);
  }

  std::atomic<Clock::time_point> heeds_claims_from_;
  std::atomic<std::uint64_t> pages_coming_ = 0;
  std::mutex mutex_;
  /// By the page at which each ends. What they have still to bring does not overlap.
  std::map<Key, Request> coming_;
};

std::uint64_t key_of_version(const std::string& uri, const ObjectInfo& info) {
  Hasher hasher;
  hasher.add(uri);
  hasher.add(static_cast<std::int64_t>(info.size));
  hasher.add(info.version);
  return hasher.value();
}

}  // namespace

RemoteObject::RemoteObject(std::shared_ptr<ObjectStore> given_store, std::string given_uri,
                           ObjectInfo given_info, std::shared_ptr<PageCache> given_cache,
                           std::uint64_t occasion)
    : store(std::move(given_store)),
      uri(std::move(given_uri)),
      info(std::move(given_info)),
      cache(std::move(given_cache)),
      key(key_of_version(uri, info) + (info.version.empty() ? occasion : 0)) {}

std::uint64_t RemoteObject::page_count() const {
  return divide_up(info.size, PageCache::page_size);
}

std::uint64_t RemoteObject::size_of_page(std::uint64_t number) const {
  return std::min(PageCache::page_size, info.size - number * PageCache::page_size);
}

void fetch_ahead(const std::shared_ptr<const RemoteObject>& object, Pages pages,
                 FetchOptions options, Urgency urgency) {
  Fetcher& fetcher = per_process<Fetcher>();
  pages.end = std::min(pages.end, object->page_count());
  // What is on its way will overwrite the oldest pages, so those are as good as gone.
  const std::uint64_t capacity = object->cache->capacity();
  options.max_age =
      std::min(options.max_age, capacity - std::min(2 * fetcher.bytes_coming(), capacity / 4));
  while (std::optional<Pages> run = first_missing(*object, pages, options.max_age)) {
    pages.begin = run->end;
    while (const Fetcher::Request request = fetcher.add(object, *run, options)) {
      run->begin = request->pages.end;
      fetcher.start(request, urgency);
    }
  }
}

bool is_on_its_way(const RemoteObject& object, std::uint64_t page) {
  return per_process<Fetcher>().is_coming(object, page);
}

void read_missing_page(const std::shared_ptr<const RemoteObject>& object, Pages pages,
                       std::uint64_t offset, std::span<std::uint8_t> buffer) {
  const auto take = [&](Bytes page) {
    std::ranges::copy(page.subspan(offset, buffer.size()), buffer.begin());
  };
  const auto is_cached = [&] {
    return object->cache->read(object->page(pages.begin), object->size_of_page(pages.begin), offset,
                               buffer);
  };
  // At first another process may bring the page. After that, what the cache says counts for
  // nothing.
  FetchOptions options{.wanted_by = object};
  while (!per_process<Fetcher>().await(object, pages, options, take) && !is_cached()) {
    check_interrupt();
    options.max_age = 0;
  }
}

}  // namespace stoker

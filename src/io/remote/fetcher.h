#pragma once

// Brings pages from a store into a cache, each once, on many connections.

#include <cstdint>
#include <memory>
#include <string>

#include "io/remote/connections.h"
#include "io/remote/page_cache.h"
#include "io/stores/object_store.h"

namespace stoker {

/// One version of an object, and the cache that it is read through.
struct RemoteObject {
  /// If the store tells no versions, only reads with the same `occasion` share pages.
  RemoteObject(std::shared_ptr<ObjectStore> given_store, std::string given_uri,
               ObjectInfo given_info, std::shared_ptr<PageCache> given_cache,
               std::uint64_t occasion);

  PageId page(std::uint64_t number) const { return {key, number}; }
  std::uint64_t page_count() const;
  std::uint64_t size_of_page(std::uint64_t number) const;

  std::shared_ptr<ObjectStore> store;
  std::string uri;
  ObjectInfo info;
  std::shared_ptr<PageCache> cache;
  /// Differs for each version, so a cache never serves an object that was replaced.
  std::uint64_t key;
};

struct Pages {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
};

struct FetchOptions {
  /// What has not been fetched by the time this expires is no longer wanted.
  std::weak_ptr<const void> wanted_by;
  /// A page that the cache has had for more bytes than this would be gone before it is read.
  std::uint64_t max_age = UINT64_MAX;
  /// In one request. S3 advises 8 MiB.
  std::uint64_t most_pages = 64;
};

/// Starts fetching those pages that are neither in the cache nor on their way. Failures are left
/// for the read to meet.
void fetch_ahead(const std::shared_ptr<const RemoteObject>& object, Pages pages,
                 FetchOptions options, Urgency urgency = Urgency::ahead);

bool is_on_its_way(const RemoteObject& object, std::uint64_t page);

/// For a page that the cache lacks: fills `buffer` from `offset` in the first of `pages`. If that
/// takes a new request, the others come with it.
void read_missing_page(const std::shared_ptr<const RemoteObject>& object, Pages pages,
                       std::uint64_t offset, std::span<std::uint8_t> buffer);

}  // namespace stoker

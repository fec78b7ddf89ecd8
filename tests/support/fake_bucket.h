#pragma once

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <functional>
#include <map>
#include <mutex>

#include "base/encoding/checksum.h"
#include "io/remote/bucket_volume.h"

namespace stoker {

/// One machine's client of a bucket in memory. As in S3, a version is a checksum of the contents.
/// It drops the scheme of a URI, so that a test can mount several clients of one bucket.
class FakeBucket final : public ObjectStore {
 public:
  struct Objects {
    std::mutex mutex;
    std::map<std::string, std::string> by_key;
  };
  using Hook = std::function<void(std::string_view method, const std::string& uri)>;

  explicit FakeBucket(std::shared_ptr<Objects> objects) : objects_(std::move(objects)) {}

  /// Called before each request takes effect. It may throw, or block.
  Hook before = [](std::string_view, const std::string&) {};
  std::function<void(const std::string& uri)> after_put = [](const std::string&) {};
  bool has_conditions = true;
  /// Whether a put is sent again, as after a reply that was lost.
  std::function<bool()> loses_reply = [] { return false; };

  std::optional<ObjectInfo> head(const std::string& uri) override {
    before("head", uri);
    const std::lock_guard lock(objects_->mutex);
    return info_of(uri);
  }

  void get(const std::string& uri, const std::string& version, std::uint64_t offset,
           std::uint64_t size, const std::function<void(Bytes)>& take) override {
    before("get", uri);
    std::unique_lock lock(objects_->mutex);
    const std::optional<ObjectInfo> info = info_of(uri);
    if (!info || (!version.empty() && version != info->version)) {
      throw_cannot("read", uri, std::errc{info ? ESTALE : ENOENT});
    }
    const std::string part = objects_->by_key.at(key_of(uri)).substr(offset, size);
    lock.unlock();
    take(bytes_of(part));
  }

  std::optional<std::string> put(const std::string& uri, const std::vector<Bytes>& pieces,
                                 const PutCondition& condition) override {
    if (!has_conditions && (condition.is_absent || !condition.version.empty())) {
      throw_cannot("write", uri, std::errc::operation_not_supported);
    }
    before("put", uri);
    std::string contents;
    for (const Bytes piece : pieces) {
      contents += text_of(piece);
    }
    std::optional<std::string> version = store(uri, contents, condition);
    after_put(uri);
    return loses_reply() ? store(uri, contents, condition) : version;
  }

  void list(const std::string& folder,
            const std::function<bool(const ListedObject&)>& visit) override {
    before("list", folder);
    std::map<std::string, ListedObject> entries;
    const std::string prefix = key_of(folder) + "/";
    std::unique_lock lock(objects_->mutex);
    for (const auto& [key, contents] : objects_->by_key) {
      if (key.starts_with(prefix)) {
        const std::size_t slash = key.find('/', prefix.size());
        const std::string name = key.substr(0, slash).substr(prefix.size());
        entries[name] = {name, slash != std::string::npos, info_for(contents)};
      }
    }
    lock.unlock();
    for (auto next = entries.begin(); next != entries.end() && visit(next->second);) {
      ++next;
    }
  }

  void remove(const std::string& uri) override {
    before("remove", uri);
    const std::lock_guard lock(objects_->mutex);
    objects_->by_key.erase(key_of(uri));
  }

 private:
  static std::string key_of(const std::string& uri) { return uri.substr(uri.find("://") + 3); }
  static ObjectInfo info_for(const std::string& contents) {
    return {contents.size(), to_hex(checksum(bytes_of(contents)))};
  }

  std::optional<ObjectInfo> info_of(const std::string& uri) const {
    const auto found = objects_->by_key.find(key_of(uri));
    return found == objects_->by_key.end() ? std::nullopt : std::optional(info_for(found->second));
  }

  std::optional<std::string> store(const std::string& uri, const std::string& contents,
                                   const PutCondition& condition) {
    const std::lock_guard lock(objects_->mutex);
    const std::optional<ObjectInfo> there = info_of(uri);
    if ((condition.is_absent && there) ||
        (!condition.version.empty() && (!there || there->version != condition.version))) {
      return std::nullopt;
    }
    objects_->by_key[key_of(uri)] = contents;
    return info_for(contents).version;
  }

  std::shared_ptr<Objects> objects_;
};

/// A new bucket, which two machines see as "one://" and "two://", with leases of so many seconds.
class TwoMachines {
 public:
  explicit TwoMachines(const char* lease_seconds = "0.02") {
    setenv("STOKER_LEASE_SECONDS", lease_seconds, 1);  // NOLINT(concurrency-mt-unsafe)
    mount("one://", bucket_volume(one));
    mount("two://", bucket_volume(two));
  }
  TwoMachines(const TwoMachines&) = delete;
  TwoMachines& operator=(const TwoMachines&) = delete;
  ~TwoMachines() {
    mount("one://", nullptr);
    mount("two://", nullptr);
    unsetenv("STOKER_LEASE_SECONDS");  // NOLINT(concurrency-mt-unsafe)
  }

  std::shared_ptr<FakeBucket::Objects> objects = std::make_shared<FakeBucket::Objects>();
  std::shared_ptr<FakeBucket> one = std::make_shared<FakeBucket>(objects);
  std::shared_ptr<FakeBucket> two = std::make_shared<FakeBucket>(objects);
};

}  // namespace stoker

#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/encoding/bytes.h"

namespace stoker {

struct ObjectInfo {
  std::uint64_t size = 0;
  /// Changes whenever the contents do, as an ETag does, and is spelled alike by `head`, `list` and
  /// `put`. Empty if the store cannot tell.
  std::string version = {};
};

struct ListedObject {
  /// Within its folder, without a slash.
  std::string name;
  bool is_folder = false;
  ObjectInfo info = {};
};

/// What must be at a URI for a `put` to take effect.
struct PutCondition {
  bool is_absent = false;
  /// Unless it is empty, that version.
  std::string version = {};
};

/// A bucket, or a web server: whole objects under flat names, and slow first bytes. Methods get
/// whole URIs, without a slash at the end, and are called by many threads at once.
///
/// Failures are IoErrors that name the URI and hold no secret. Their code is
/// `no_such_file_or_directory` for a missing bucket or object, `permission_denied`,
/// `operation_not_supported` for what the store cannot do, ESTALE for an object that is no longer
/// of the version asked for, and `host_unreachable` once retries have not helped.
class ObjectStore {
 public:
  virtual ~ObjectStore() = default;

  /// Nothing if there is no such object.
  virtual std::optional<ObjectInfo> head(const std::string& uri) = 0;

  /// Hands `take` exactly `size` bytes from `offset` on, in order, in pieces as they arrive. The
  /// range is not empty and lies within the object. An empty `version` stands for any.
  /// What `take` throws ends the request and passes through.
  virtual void get(const std::string& uri, const std::string& version, std::uint64_t offset,
                   std::uint64_t size, const std::function<void(Bytes)>& take) = 0;

  /// Creates or replaces an object of any size, whole or not at all. Returns its version, or
  /// nothing if the condition did not hold.
  virtual std::optional<std::string> put(const std::string& uri, const std::vector<Bytes>& pieces,
                                         const PutCondition& condition) = 0;

  /// Visits a folder's own entries, each once and in any order, while `visit` returns true. A
  /// folder that does not exist has none.
  virtual void list(const std::string& folder,
                    const std::function<bool(const ListedObject&)>& visit) = 0;

  /// It is no failure if there is no such object.
  virtual void remove(const std::string& uri) = 0;

  /// Copies an object within the store, without fetching it. False if the store cannot.
  virtual bool copy(const std::string& /*from*/, const std::string& /*to*/) { return false; }
};

}  // namespace stoker

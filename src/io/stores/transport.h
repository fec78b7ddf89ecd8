#pragma once

#include "io/stores/object_store.h"
#include "stoker/base/error.h"

namespace stoker {

/// A failure that another attempt may not meet. Its message names no place.
class PassingFailure : public Error {
 public:
  enum class Kind : std::uint8_t {
    unreachable,  ///< There was no connection.
    stalled,
    cut,
    busy,  ///< The server said so, as with 503.
  };

  PassingFailure(Kind kind, std::string_view cause, double wait_seconds = 0)
      : Error(cause), kind_(kind), wait_seconds_(wait_seconds) {}

  Kind kind() const { return kind_; }
  /// How long the server has asked us to stay away.
  double wait_seconds() const { return wait_seconds_; }

 private:
  Kind kind_;
  double wait_seconds_;
};

struct Attempt {
  std::string uri;
  /// How long a connection may be silent.
  double stall_seconds = 0;
};

struct ListedPage {
  std::vector<ListedObject> entries;
  /// What to ask for the next page with. Empty after the last.
  std::string next = {};
};

/// An object that is sent in parts, by several threads at once.
class Upload {
 public:
  virtual ~Upload() = default;
  virtual void send(const Attempt& attempt, std::size_t part, const std::vector<Bytes>& pieces) = 0;
  /// As `put`. It also returns nothing if the upload has ended before.
  virtual std::optional<std::string> finish(const Attempt& attempt,
                                            const PutCondition& condition) = 0;
  virtual void abandon(const Attempt& attempt) = 0;
};

/// A client of a service. Its methods are those of ObjectStore, but each makes a single attempt,
/// and throws PassingFailure if another might succeed. `retrying_store` does the rest.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual std::optional<ObjectInfo> head(const Attempt& attempt) = 0;
  /// May hand over too little, but not too much. Returns at once with `false` if the object is of
  /// another version.
  virtual bool get(const Attempt& attempt, const std::string& version, std::uint64_t offset,
                   std::uint64_t size, const std::function<void(Bytes)>& take) = 0;
  virtual std::optional<std::string> put(const Attempt& attempt, const std::vector<Bytes>& pieces,
                                         const PutCondition& condition) = 0;
  /// Null if `put` takes objects of any size.
  virtual std::unique_ptr<Upload> start_upload(const Attempt& /*attempt*/, std::size_t /*parts*/) {
    return nullptr;
  }
  /// The first page has an empty `token`.
  virtual ListedPage list(const Attempt& attempt, const std::string& token) = 0;
  virtual void remove(const Attempt& attempt) = 0;
  virtual bool copy(const Attempt& /*to*/, const std::string& /*from*/) { return false; }

  /// What a forked child is to use instead, or null if this one goes on working there.
  virtual std::shared_ptr<Transport> for_forked_child() { return nullptr; }
};

/// The status with which a server says that it may do better later.
inline bool is_passing_status(std::int64_t status) {
  return status == 408 || status == 429 || (status >= 500 && status != 501 && status != 505);
}

/// Throws the error that an HTTP status stands for. `code` is the service's word for the cause, as
/// "NoSuchBucket", and `detail` its sentence; either may be empty.
[[noreturn]] void throw_refusal(const std::string& uri, std::int64_t status,
                                const std::string& code, const std::string& detail);

inline std::uint64_t size_of_pieces(const std::vector<Bytes>& pieces) {
  std::uint64_t size = 0;
  for (const Bytes piece : pieces) {
    size += piece.size();
  }
  return size;
}

/// An ETag without its quotes and its mark of weakness.
std::string version_of_tag(std::string_view tag);

}  // namespace stoker

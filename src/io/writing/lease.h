#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "io/stores/object_store.h"
#include "io/writing/object_volume.h"

namespace stoker {

/// A conditional put. A store that has none is asked first, which leaves a moment for a race.
std::optional<std::string> put_if(ObjectStore& store, const std::string& uri,
                                  const std::vector<Bytes>& pieces, const PutCondition& condition);

/// The sole right to write in a folder of a bucket. It is an object there, which is empty while it
/// is free, and which a thread of its holder keeps changing. Another may take it over once it has
/// stood still for the time that it states, so no two clocks are ever compared.
class Lease final : public ObjectLock {
 public:
  /// Null if the holder is alive. To tell, it may have to watch the object for that whole time.
  static std::shared_ptr<Lease> try_take(std::shared_ptr<ObjectStore> store, std::string uri);

  /// The one that this process has, or has had and lost, for the nearest folder above `file`.
  static std::shared_ptr<Lease> over(const std::string& file);

  Lease(std::shared_ptr<ObjectStore> store, std::string uri);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() override;

  /// As of the last request, without making one.
  bool is_held() const override { return is_held_; }
  bool has_taken_over() const override { return has_taken_over_; }

  /// Asks the store, and throws IoError if the lease is lost.
  void confirm();

  /// A put that cannot replace what a later holder has written, however long it is held up.
  void put(const std::string& file, const std::vector<Bytes>& pieces);

 private:
  struct Sighting {
    std::optional<ObjectInfo> info;
    std::string text;
  };

  Sighting look() const;
  bool acquire();
  bool stands_still(const Sighting& first) const;
  std::string next_text();
  /// The object's version, if it is still ours.
  std::optional<std::string> own_version();
  void replace(const std::string& text);
  void keep_renewing();

  std::shared_ptr<ObjectStore> store_;
  std::string uri_;
  std::int64_t milliseconds_;
  /// How each text of this holder starts.
  std::string signature_;
  std::int64_t renewals_ = 0;
  bool has_renewal_failed_ = false;
  bool has_taken_over_ = false;
  std::atomic<bool> is_held_ = false;

  std::mutex mutex_;
  std::string version_;
  bool is_ending_ = false;
  std::condition_variable ending_;
  std::thread renewer_;
};

}  // namespace stoker

#include "io/remote/bucket_volume.h"

#include "io/remote/reading.h"
#include "io/writing/lease.h"

namespace stoker {
namespace {

/// Locking a file takes a lease on its folder, which then guards every change in and below that.
class BucketVolume final : public ObjectVolume {
 public:
  explicit BucketVolume(std::shared_ptr<ObjectStore> store) : store_(std::move(store)) {}

  FileStatus stat(const Path& path) override { return stat_object(store_, path); }
  void list(const Path& folder, const std::function<void(const FolderEntry&)>& visit) override {
    list_objects(store_, folder, visit);
  }
  void will_read(const Path& file) override { will_read_object(store_, file); }
  std::unique_ptr<OpenFile> open_to_read(const Path& file) override {
    return open_object(store_, file);
  }

  void put(const Path& file, const std::vector<Bytes>& pieces) override {
    if (const std::shared_ptr<Lease> lease = Lease::over(file)) {
      lease->put(file, pieces);
    } else {
      store_->put(file, pieces, {});
    }
  }
  bool create(const Path& file) override {
    return put_if(*store_, file, {}, {.is_absent = true}).has_value();
  }
  void remove(const Path& file) override {
    confirm_lease(file);
    store_->remove(file);
  }
  bool link(const Path& from, const Path& to) override {
    confirm_lease(to);
    return store_->copy(from, to);
  }
  std::shared_ptr<ObjectLock> try_lock(const Path& file) override {
    return Lease::try_take(store_, concat(file.string(), lease_suffix));
  }

 private:
  static void confirm_lease(const Path& file) {
    if (const std::shared_ptr<Lease> lease = Lease::over(file)) {
      lease->confirm();
    }
  }

  std::shared_ptr<ObjectStore> store_;
};

}  // namespace

std::shared_ptr<Volume> bucket_volume(std::shared_ptr<ObjectStore> store) {
  return std::make_shared<BucketVolume>(std::move(store));
}

bool is_bucket(const Volume& volume) {
  return dynamic_cast<const BucketVolume*>(&volume) != nullptr;
}

}  // namespace stoker

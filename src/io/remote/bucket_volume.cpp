#include "io/remote/bucket_volume.h"

#include "io/remote/reading.h"

namespace stoker {
namespace {

class BucketVolume final : public Volume {
 public:
  explicit BucketVolume(std::shared_ptr<ObjectStore> store) : store_(std::move(store)) {}

  FileStatus stat(const Path& path) override { return stat_object(store_, path); }
  void list(const Path& folder, const std::function<void(const FolderEntry&)>& visit) override {
    list_objects(store_, folder, visit);
  }
  void put(const Path& file, const std::vector<Bytes>& pieces) override {
    store_->put(file, pieces, {});
  }
  void will_read(const Path& file) override { will_read_object(store_, file); }
  void remove(const Path& file) override { store_->remove(file); }

  std::unique_ptr<OpenFile> open(const Path& file, OpenMode mode) override {
    if (mode != OpenMode::read) {
      throw_cannot("write", file, std::errc::operation_not_supported);
    }
    return open_object(store_, file);
  }
  void rename(const Path& /*from*/, const Path& to) override {
    throw_cannot("create", to, std::errc::operation_not_supported);
  }

  bool link(const Path& /*from*/, const Path& /*to*/) override { return false; }
  bool has_folders() const override { return false; }
  void make_folder(const Path& /*folder*/) override {}
  void sync(const Path& /*folder*/, Reach /*reach*/) override {}

 private:
  std::shared_ptr<ObjectStore> store_;
};

}  // namespace

std::shared_ptr<Volume> bucket_volume(std::shared_ptr<ObjectStore> store) {
  return std::make_shared<BucketVolume>(std::move(store));
}

}  // namespace stoker

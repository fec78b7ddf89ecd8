#include "io/remote/reading.h"

#include <algorithm>

#include "base/encoding/checksum.h"

namespace stoker {
namespace {

class RemoteFile final : public OpenFile {
 public:
  RemoteFile(std::shared_ptr<ObjectStore> store, std::string uri, ObjectInfo info)
      : store_(std::move(store)), uri_(std::move(uri)), info_(std::move(info)) {}

  std::uint64_t size() const override { return info_.size; }

  std::size_t read(std::uint64_t offset, std::span<std::uint8_t> buffer) const override {
    const std::size_t count = std::min(buffer.size(), size() - std::min(offset, size()));
    if (auto next = buffer.begin(); count > 0) {
      store_->get(uri_, info_.version, offset, count,
                  [&](Bytes piece) { next = std::ranges::copy(piece, next).out; });
    }
    return count;
  }

  std::size_t write(Bytes /*bytes*/) override { refuse("write"); }
  void truncate(std::uint64_t /*size*/) override { refuse("shorten"); }
  void sync() override {}
  bool try_lock() override { refuse("lock"); }
  bool is_still_at_path() const override {
    const std::optional<ObjectInfo> now = store_->head(uri_);
    return now && now->version == info_.version;
  }

 private:
  [[noreturn]] void refuse(std::string_view action) const {
    throw_cannot(action, uri_, std::errc::bad_file_descriptor);
  }

  std::shared_ptr<ObjectStore> store_;
  std::string uri_;
  ObjectInfo info_;
};

}  // namespace

FileStatus stat_object(const std::shared_ptr<ObjectStore>& store, const fs::path& path) {
  if (const std::optional<ObjectInfo> info = store->head(path)) {
    return {fs::file_type::regular, info->size,
            static_cast<std::int64_t>(checksum(bytes_of(info->version)) >> 1)};
  }
  FileStatus status;
  try {
    store->list(path, [&](const ListedObject& /*entry*/) {
      status.type = fs::file_type::directory;
      return false;
    });
  } catch (const IoError& error) {
    if (error.code() != std::errc::operation_not_supported) {
      throw;
    }
  }
  return status;
}

void list_objects(const std::shared_ptr<ObjectStore>& store, const fs::path& folder,
                  const std::function<void(const FolderEntry&)>& visit) {
  store->list(folder, [&](const ListedObject& entry) {
    visit({entry.name, entry.is_folder ? fs::file_type::directory : fs::file_type::regular});
    return true;
  });
}

std::unique_ptr<OpenFile> open_object(const std::shared_ptr<ObjectStore>& store,
                                      const fs::path& path) {
  std::optional<ObjectInfo> info = store->head(path);
  if (!info) {
    throw_cannot("open", path, std::errc::no_such_file_or_directory);
  }
  return std::make_unique<RemoteFile>(store, path, std::move(*info));
}

void will_read_object(const std::shared_ptr<ObjectStore>& /*store*/, const fs::path& /*path*/) {}

}  // namespace stoker

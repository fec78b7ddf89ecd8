#include <algorithm>
#include <chrono>
#include <map>

#include "base/threads/fork.h"
#include "io/volume.h"

namespace stoker {
namespace {

class MemoryFileSystem final : public FileSystem {
 public:
  FileStatus stat(const Path& path) override {
    if (const Stored file = find(path); file.contents) {
      return {fs::file_type::regular, file.contents->size(), file.modified};
    }
    const std::string prefix = path / "";
    return {first_from(prefix).starts_with(prefix) ? fs::file_type::directory
                                                   : fs::file_type::not_found};
  }

  std::size_t read(const Path& file, std::uint64_t offset,
                   std::span<std::uint8_t> buffer) override {
    const std::shared_ptr<const std::string> contents = find(file).contents;
    if (!contents) {
      throw_cannot("read", file, std::errc::no_such_file_or_directory);
    }
    return contents->copy(reinterpret_cast<char*>(buffer.data()), buffer.size(),
                          std::min<std::uint64_t>(offset, contents->size()));
  }

  void put(const Path& file, const std::vector<Bytes>& pieces) override {
    const auto contents = std::make_shared<std::string>();
    for (const Bytes piece : pieces) {
      *contents += text_of(piece);
    }
    const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
    const std::lock_guard lock(mutex_);
    newest_ = std::max<std::int64_t>(newest_ + 1, now.count());
    files_[file] = {contents, newest_};
  }

  void list(const Path& folder, const std::function<void(const FolderEntry&)>& visit) override {
    const std::string prefix = folder / "";
    for (std::string path = first_from(prefix); path.starts_with(prefix);) {
      const std::size_t slash = path.find('/', prefix.size());
      const bool is_file = slash == std::string::npos;
      path = path.substr(0, slash);
      visit({path.substr(prefix.size()),
             is_file ? fs::file_type::regular : fs::file_type::directory});
      path += is_file ? '\0' : '0';  // '0' is the character after '/'.
      path = first_from(path);
    }
  }

  void remove(const Path& file) override {
    const std::lock_guard lock(mutex_);
    files_.erase(file);
  }

 private:
  struct Stored {
    std::shared_ptr<const std::string> contents;
    std::int64_t modified = 0;
  };

  Stored find(const std::string& path) {
    const std::lock_guard lock(mutex_);
    const auto found = files_.find(path);
    return found == files_.end() ? Stored() : found->second;
  }

  /// The first path that does not sort before this one, or an empty one.
  std::string first_from(const std::string& path) {
    const std::lock_guard lock(mutex_);
    const auto found = files_.lower_bound(path);
    return found == files_.end() ? "" : found->first;
  }

  ForkSafeMutex mutex_;
  std::map<std::string, Stored> files_;
  std::int64_t newest_ = 0;
};

}  // namespace

std::shared_ptr<FileSystem> memory_file_system() { return std::make_shared<MemoryFileSystem>(); }

}  // namespace stoker

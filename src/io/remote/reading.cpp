#include "io/remote/reading.h"

#include "base/encoding/checksum.h"
#include "io/remote/remote_file.h"
#include "io/remote/view.h"

namespace stoker {
namespace {

template <typename Question>
auto ask_store(const Question& question) {
  try {
    return question();
  } catch (const IoError& error) {
    Viewing::fail(error);
  }
}

/// Without a view, one that remembers nothing for the next question.
std::optional<ListedObject> find_entry(const std::shared_ptr<ObjectStore>& store,
                                       const std::string& uri) {
  const Viewing* viewing = Viewing::current();
  return ask_store([&] {
    return viewing != nullptr ? viewing->view->catalog().find(store, uri)
                              : std::make_shared<Catalog>()->find(store, uri);
  });
}

}  // namespace

FileStatus stat_object(const std::shared_ptr<ObjectStore>& store, const fs::path& path) {
  const std::optional<ListedObject> entry = find_entry(store, path);
  if (!entry || entry->is_folder) {
    return {entry ? fs::file_type::directory : fs::file_type::not_found};
  }
  const std::string& version = entry->info.version;
  const std::uint64_t mark = version.empty() ? new_occasion() : checksum(bytes_of(version));
  return {fs::file_type::regular, entry->info.size, static_cast<std::int64_t>(mark >> 1)};
}

void list_objects(const std::shared_ptr<ObjectStore>& store, const fs::path& folder,
                  const std::function<void(const FolderEntry&)>& visit) {
  const Viewing* viewing = Viewing::current();
  const Catalog::Entries entries = ask_store([&] {
    return viewing != nullptr ? viewing->view->catalog().list(store, folder)
                              : std::make_shared<Catalog>()->list(store, folder);
  });
  for (const ListedObject& entry : *entries) {
    visit({entry.name, entry.is_folder ? fs::file_type::directory : fs::file_type::regular});
  }
}

std::unique_ptr<OpenFile> open_object(const std::shared_ptr<ObjectStore>& store,
                                      const fs::path& path) {
  if (const Viewing* viewing = Viewing::current()) {
    find_entry(store, path);  // Its failure is the store's, unlike a file that is missing.
    return remote_file(viewing->view->object_at(store, path));
  }
  std::optional<ObjectInfo> info = ask_store([&] { return store->head(path); });
  if (!info) {
    throw_cannot("open", path, std::errc::no_such_file_or_directory);
  }
  const std::uint64_t occasion = info->version.empty() ? new_occasion() : 0;
  return remote_file(std::make_shared<RemoteObject>(store, path, *std::move(info),
                                                    PageCache::in_memory(), occasion));
}

void will_read_object(const std::shared_ptr<ObjectStore>& store, const fs::path& path) {
  if (const Viewing* viewing = Viewing::current()) {
    ReadHints at_once(ReadHints::Use::fetch, {.wanted_by = viewing->view});
    (viewing->hints != nullptr ? *viewing->hints : at_once).add_file(viewing->view, store, path);
  }
}

}  // namespace stoker

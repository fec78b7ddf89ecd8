#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/threads/fork.h"
#include "io/stores/object_store.h"

namespace stoker {

/// Remembers what stores have said of their objects, so that each question is asked once and its
/// answer never changes. One listing answers a thousand questions, so it turns to listing a folder
/// once that is cheaper, and lists the neighbours of a folder at the same time. Thread-safe.
class Catalog : public std::enable_shared_from_this<Catalog> {
 public:
  using Store = std::shared_ptr<ObjectStore>;
  /// By name, and a file before a folder of the same name.
  using Entries = std::shared_ptr<const std::vector<ListedObject>>;

  /// Nothing if neither an object nor a folder has this URI.
  std::optional<ListedObject> find(const Store& store, const std::string& uri);
  /// Whether that would take no request.
  bool knows(const std::string& uri) const;
  Entries list(const Store& store, const std::string& folder);

  /// For a store that cannot list: this is a folder with these entries, and any others are found by
  /// their names alone.
  void assume_folder(const std::string& uri, std::vector<ListedObject> entries);

 private:
  /// What is known of a URI: nothing, that it leads nowhere, or its entry.
  using Knowledge = std::optional<std::optional<ListedObject>>;

  struct Folder {
    /// Null until all of it has been listed.
    Entries entries;
    Entries assumed_entries;
    std::int64_t questions = 0;
    std::int64_t worth_listing_at = 4;
    std::int64_t subfolders_listed = 0;
  };

  /// These two need the mutex.
  Knowledge recall(const std::string& uri) const;
  Entries entries_of(const std::string& folder) const;

  /// Counts a question about one of a folder's entries, and lists it if that now pays.
  void note_question(const Store& store, const std::string& folder);
  std::optional<ListedObject> ask(const Store& store, const std::string& uri);
  /// Keeps the listing unless it has more than `most` entries. Returns how many it saw.
  std::size_t take_listing(const Store& store, const std::string& folder, std::size_t most);
  /// The same, if the store allows it.
  void try_to_list(const Store& store, const std::string& folder, std::size_t most);
  /// Lists the folders that are likely to be next, while `list_folder` runs.
  void beside_neighbours(const Store& store, const std::string& folder,
                         const std::function<void()>& list_folder);
  std::vector<std::string> neighbours_to_list(const std::string& folder);

  mutable ForkSafeMutex mutex_;
  std::map<std::string, Folder> folders_;
  /// What was asked for by itself.
  std::map<std::string, std::optional<ListedObject>> singles_;
};

}  // namespace stoker

#include "io/remote/catalog.h"

#include <algorithm>
#include <future>
#include <tuple>

#include "base/threads/host.h"
#include "io/remote/connections.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

constexpr std::size_t entries_in_a_request = 1000;
/// For a folder that is listed before anyone asks for all of it.
constexpr std::size_t most_entries_on_a_guess = 10 * entries_in_a_request;
constexpr std::size_t neighbours_at_once = 64;

/// Empty for a bucket.
std::string parent_of_uri(const std::string& uri) {
  const std::size_t slash = uri.rfind('/');
  return slash == std::string::npos || slash <= uri.find("://") + 2 ? "" : uri.substr(0, slash);
}

std::string name_in_uri(const std::string& uri) { return uri.substr(uri.rfind('/') + 1); }

}  // namespace

Catalog::Entries Catalog::entries_of(const std::string& folder) const {
  const auto found = folders_.find(folder);
  return found == folders_.end() ? nullptr : found->second.entries;
}

Catalog::Knowledge Catalog::recall(const std::string& uri) const {  // NOLINT(misc-no-recursion)
  const Knowledge leads_nowhere(std::in_place);
  if (const auto single = singles_.find(uri); single != singles_.end()) {
    return single->second;
  }
  const std::string parent = parent_of_uri(uri);
  if (const Entries entries = entries_of(parent)) {
    const std::string name = name_in_uri(uri);
    const auto entry = std::ranges::lower_bound(*entries, name, {}, &ListedObject::name);
    return entry != entries->end() && entry->name == name ? Knowledge(*entry) : leads_nowhere;
  }
  // A web server's folder leads nowhere, so only a listing shows that nothing is below a name.
  const bool is_above_listed = entries_of(parent_of_uri(parent)) != nullptr;
  return is_above_listed && !recall(parent)->has_value() ? leads_nowhere : std::nullopt;
}

bool Catalog::knows(const std::string& uri) const {
  const std::lock_guard lock(mutex_);
  return recall(uri).has_value();
}

// NOLINTNEXTLINE(misc-no-recursion)
void Catalog::note_question(const Store& store, const std::string& folder) {
  std::unique_lock lock(mutex_);
  Folder& known = folders_[folder];
  if (folder.empty() || known.entries || known.assumed_entries) {
    return;
  }
  const std::int64_t questions = ++known.questions;
  if (questions == 1) {
    lock.unlock();
    note_question(store, parent_of_uri(folder));
    lock.lock();
  }
  const bool is_a_guess = questions == 1 && entries_of(parent_of_uri(folder));
  // Otherwise it takes as many requests as the questions so far.
  const auto most = is_a_guess ? most_entries_on_a_guess : questions * entries_in_a_request;
  if ((!is_a_guess && questions < known.worth_listing_at) || known.entries) {
    return;
  }
  known.worth_listing_at = INT64_MAX;  // Until this attempt has ended.
  lock.unlock();
  beside_neighbours(store, folder, [&] { try_to_list(store, folder, most); });
  lock.lock();
  known.worth_listing_at = 4 * known.questions;
}

std::optional<ListedObject> Catalog::find(const Store& store, const std::string& uri) {
  const auto known = [&] {
    const std::lock_guard lock(mutex_);
    return recall(uri);
  };
  if (Knowledge answer = known()) {
    return *std::move(answer);
  }
  note_question(store, parent_of_uri(uri));
  if (Knowledge answer = known()) {
    return *std::move(answer);
  }
  std::optional<ListedObject> answer = ask(store, uri);
  const std::lock_guard lock(mutex_);
  return singles_.emplace(uri, std::move(answer)).first->second;
}

std::optional<ListedObject> Catalog::ask(const Store& store, const std::string& uri) {
  if (std::optional<ObjectInfo> info = store->head(uri)) {
    return ListedObject{name_in_uri(uri), false, *std::move(info)};
  }
  try {
    if (take_listing(store, uri, entries_in_a_request) > 0) {
      return ListedObject{name_in_uri(uri), true};
    }
  } catch (const IoError& error) {
    if (error.code() != std::errc::operation_not_supported) {
      throw;
    }
  }
  return std::nullopt;
}

Catalog::Entries Catalog::list(const Store& store, const std::string& folder) {
  const auto known = [&] {
    const std::lock_guard lock(mutex_);
    const Folder& entry = folders_[folder];
    return entry.assumed_entries ? entry.assumed_entries : entry.entries;
  };
  if (!known()) {
    beside_neighbours(store, folder, [&] { take_listing(store, folder, SIZE_MAX); });
  }
  return known();
}

void Catalog::assume_folder(const std::string& uri, std::vector<ListedObject> entries) {
  const std::lock_guard lock(mutex_);
  folders_[uri].assumed_entries = std::make_shared<Entries::element_type>(std::move(entries));
  singles_[uri] = ListedObject{name_in_uri(uri), true};
}

std::size_t Catalog::take_listing(const Store& store, const std::string& folder, std::size_t most) {
  std::vector<ListedObject> entries;
  store->list(folder, [&](const ListedObject& entry) {
    check_interrupt();
    entries.push_back(entry);
    return entries.size() <= most;
  });
  const std::size_t count = entries.size();
  if (count <= most) {
    std::ranges::sort(entries, {}, [](const ListedObject& entry) {
      return std::tie(entry.name, entry.is_folder);
    });
    entries.shrink_to_fit();
    Entries all = std::make_shared<Entries::element_type>(std::move(entries));
    const std::lock_guard lock(mutex_);
    Entries& kept = folders_[folder].entries;
    kept = kept ? kept : all;
  }
  return count;
}

void Catalog::try_to_list(const Store& store, const std::string& folder, std::size_t most) {
  try {
    take_listing(store, folder, most);
  } catch (const IoError& error) {
    // One may be allowed to read objects and not to list them.
    if (error.code() != std::errc::operation_not_supported &&
        error.code() != std::errc::permission_denied) {
      throw;
    }
  }
}

/// Whoever comes to a second subfolder is going through them all, as a rule in order.
std::vector<std::string> Catalog::neighbours_to_list(const std::string& folder) {
  const std::string parent = parent_of_uri(folder);
  const std::lock_guard lock(mutex_);
  const Entries entries = entries_of(parent);
  std::vector<std::string> uris;
  if (!entries || ++folders_[parent].subfolders_listed < 2) {
    return uris;
  }
  auto entry = std::ranges::upper_bound(*entries, name_in_uri(folder), {}, &ListedObject::name);
  for (; entry != entries->end() && uris.size() < neighbours_at_once; ++entry) {
    if (entry->is_folder && !entries_of(parent + "/" + entry->name)) {
      uris.push_back(parent + "/" + entry->name);
    }
  }
  return uris;
}

void Catalog::beside_neighbours(const Store& store, const std::string& folder,
                                const std::function<void()>& list_folder) {
  std::vector<std::future<void>> listings;
  for (const std::string& uri : neighbours_to_list(folder)) {
    const auto listing =
        std::make_shared<std::packaged_task<void()>>([self = shared_from_this(), store, uri] {
          self->try_to_list(store, uri, most_entries_on_a_guess);
        });
    listings.push_back(listing->get_future());
    run_on_connection([listing] { (*listing)(); }, Urgency::now);
  }
  list_folder();
  // Their failures are left for whoever asks for those folders.
  for (const std::future<void>& listing : listings) {
    while (listing.wait_for(poll_interval) != std::future_status::ready) {
      check_interrupt();
    }
  }
}

}  // namespace stoker

#include "pack/pack_lock.h"

#include <algorithm>
#include <random>
#include <set>
#include <utility>

#include "base/encoding/checksum.h"
#include "base/encoding/sealed_json.h"
#include "pack/format.h"
#include "pack/manifest.h"
#include "stoker/base/error.h"
#include "stoker/base/warning.h"

namespace stoker {
namespace {

bool is_lock(const FolderEntry& entry) {
  return entry.name == pack_format::lock_name ||
         entry.name == concat(pack_format::lock_name, lease_suffix);
}

bool may_hold_a_pack(const fs::path& folder) {
  if (const fs::file_type type = type_of(folder); type != fs::file_type::directory) {
    return type == fs::file_type::not_found;
  }
  // From one listing, since a writer that fails may be removing its lock.
  const std::vector<FolderEntry> entries = list_folder(folder);
  return entries.empty() || std::ranges::any_of(entries, is_lock) || is_pack_folder(folder);
}

/// A manifest that is missing or damaged passes, since replacing the pack mends that.
void refuse_newer(const fs::path& folder) {
  try {
    read_manifest(folder);
  } catch (const NewerFormatError&) {
    throw;
  } catch (const DataError&) {  // NOLINT(bugprone-empty-catch)
  }
}

/// Reads the manifest anew, because a write of it that reported a failure may have taken effect.
/// If that cannot be read there is no telling which shards are needed, so it throws and all stay.
std::vector<fs::path> leftovers_in(const fs::path& folder) {
  std::set<std::string> listed;
  const PackInfo info = has_manifest(folder) ? pack_info(folder) : PackInfo{};
  for (const ShardInfo& shard : info.shards) {
    listed.insert(shard.file);
  }
  const std::string next_manifest = concat(pack_format::manifest_name, temporary_suffix);
  std::vector<fs::path> leftovers;
  for (const auto& [name, type] : list_folder(folder)) {
    if (name == next_manifest || (is_shard_name(name) && !listed.contains(name))) {
      leftovers.push_back(folder / name);
    }
  }
  return leftovers;
}

/// A writer that fell silent may have a manifest under way, which lists what are leftovers now.
/// It fails on its condition once the one that is there has changed.
void shut_out_last_writer(const File& lock) {
  const fs::path folder = lock.path().parent_path();
  try {
    if (lock.has_taken_over()) {
      write_manifest(folder, read_manifest(folder), to_hex(std::random_device()()));
    }
  } catch (const DataError&) {  // NOLINT(bugprone-empty-catch): then there is no pack to spoil.
  }
}

void remove_leftovers(const fs::path& folder) {
  const std::vector<fs::path> leftovers = leftovers_in(folder);
  if (!leftovers.empty() && has_manifest(folder)) {
    sync_folder(folder);  // Or a power cut could bring back the manifest that lists them.
  }
  std::ranges::for_each(leftovers, remove_quietly);
}

}  // namespace

PackLock::PackLock(fs::path folder)
    : folder_(std::move(folder)), made_folder_(!is_present(folder_)) {
  // A writer that fails removes its new folder, lock and all, so one that waited starts over.
  while (!file_ || !file_->is_still_at_path()) {
    open_lock_file();
    if (!file_->try_lock()) {
      warn(concat(folder_.string(), ": waiting for another process that is writing this pack"));
      file_->lock();
    }
  }
  refuse_newer(folder_);
  shut_out_last_writer(*file_);
  quietly([&] { remove_leftovers(folder_); });
}

PackLock::~PackLock() {
  quietly([&] {
    remove_leftovers(folder_);
    // While anything else is there, the lock must stay to mark the folder as a pack's.
    if (made_folder_ && std::ranges::all_of(list_folder(folder_), is_lock)) {
      remove_quietly(file_->path());
      remove_quietly(concat(file_->path().string(), lease_suffix));
      remove_if_empty(folder_);
    }
  });
}

std::unique_ptr<Uploads> PackLock::start_uploads() const {
  return is_in_object_store(folder_) ? std::make_unique<Uploads>(file_) : nullptr;
}

void PackLock::open_lock_file() {
  // The folder can vanish between any two of these calls, but only once for each other writer.
  constexpr int most_attempts = 100;
  for (int attempt = 1;; ++attempt) {
    try {
      if (!may_hold_a_pack(folder_)) {
        throw UsageError(folder_.string(), ": this exists and is not a pack; choose another path");
      }
      create_folder(folder_);
      file_.emplace(folder_ / pack_format::lock_name, File::Mode::append);
      return;
    } catch (const IoError& error) {
      const bool has_vanished = error.code() == std::errc::no_such_file_or_directory ||
                                error.code() == std::errc::file_exists;
      if (!has_vanished || attempt == most_attempts) {
        throw;
      }
    }
  }
}

void tidy_pack(const fs::path& folder) {
  quietly([&] {
    if (!leftovers_in(folder).empty()) {
      File lock(folder / pack_format::lock_name, File::Mode::append);
      if (lock.try_lock() && lock.is_still_at_path()) {
        shut_out_last_writer(lock);
        remove_leftovers(folder);
      }
    }
  });
}

}  // namespace stoker

#include "pack/pack_lock.h"

#include <set>
#include <utility>

#include "pack/format.h"
#include "pack/manifest.h"
#include "stoker/base/error.h"
#include "stoker/base/warning.h"

namespace stoker {

PackLock::PackLock(fs::path folder)
    : folder_(std::move(folder)), made_folder_(!is_present(folder_)) {
  if (!made_folder_ && (type_of(folder_) != fs::file_type::directory ||
                        (!list_folder(folder_).empty() && !is_pack_folder(folder_)))) {
    throw UsageError(folder_.string(), ": this exists and is not a pack; choose another path");
  }
  // A writer that fails removes its new folder, lock and all, so one that waited starts over.
  while (!file_ || !file_->is_still_at_path()) {
    create_folder(folder_);
    file_.emplace(folder_ / pack_format::lock_name, File::Mode::append);
    if (!file_->try_lock()) {
      warn(concat(folder_.string(), ": waiting for another process that is writing this pack"));
      file_->lock();
    }
  }
  remove_leftovers();
}

PackLock::~PackLock() {
  remove_leftovers();
  std::error_code code;
  if (!fs::exists(folder_ / pack_format::manifest_name, code) && !code && made_folder_) {
    fs::remove(folder_ / pack_format::lock_name, code);
    fs::remove(folder_, code);
  }
}

void PackLock::remove_leftovers() const {
  try {
    // Read anew, because a write of the manifest that reported a failure may have taken effect.
    std::set<std::string> listed;
    const PackInfo info = has_manifest(folder_) ? pack_info(folder_) : PackInfo{};
    for (const ShardInfo& shard : info.shards) {
      listed.insert(shard.file);
    }
    for (const fs::directory_entry& entry : list_folder(folder_)) {
      const std::string name = entry.path().filename();
      if (is_shard_name(name) && !listed.contains(name)) {
        remove_quietly(entry.path());
      }
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // Without a readable manifest there is no telling which shards are needed, so all stay.
  }
}

}  // namespace stoker

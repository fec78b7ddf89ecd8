#pragma once

#include <functional>
#include <optional>
#include <set>

#include "io/writing/uploads.h"
#include "train/checkpoint/run_state.h"

namespace stoker {

/// Whether a run folder holds any checkpoint, sound or not.
bool has_checkpoints(const fs::path& run_dir);

/// Renames a checkpoint to a free name that no reader looks for, and returns that.
fs::path set_aside(const fs::path& folder, std::string_view reason);

/// Throws unless the caller still holds the run's lock. It is called before each change, since
/// writing or removing a large model takes long enough for another job to move in.
using CheckLock = std::function<void()>;

/// Writes a checkpoint under a temporary name, and renames it once it is whole and durable.
void save_checkpoint(const fs::path& run_dir, const Snapshot& snapshot,
                     const CheckLock& check_lock);

/// For an object store: copies the arrays once the last checkpoint is there, and has `uploads`
/// write them under their final names. The state, by which a checkpoint counts, goes after them and
/// after the logs. `then` is called last, on that thread.
void upload_checkpoint(const fs::path& run_dir, const Snapshot& snapshot, Uploads& uploads,
                       UploadTask then);

/// Gives arrays memory of their own, since a learner's change with its next step.
void detach_arrays(NamedArrays& arrays);

/// The newest `keep` checkpoints stay, and that of `best_step`.
struct Retention {
  int keep;
  std::int64_t best_step;
};

void remove_old_checkpoints(const fs::path& run_dir, Retention retention,
                            const CheckLock& check_lock);

/// What need not be asked again about a store's checkpoints.
struct KnownSteps {
  std::set<std::int64_t> whole;
  /// A store with real folders keeps those of removed ones.
  std::set<std::int64_t> empty;
};

/// The same in an object store, where it also removes the unfinished ones that have been passed.
void remove_old_uploads(const fs::path& run_dir, Retention retention, KnownSteps& known);

/// Sets the newest checkpoint's `final_log_mark`.
void note_finish(const fs::path& run_dir, std::uint64_t log_mark);

/// The newest sound checkpoint, or nothing if there are none at all. Damaged ones are set aside
/// with a warning. Throws DataError if all are damaged, so that a run never starts over unasked.
/// In an object store, newer ones that are unfinished are kept from ever being finished.
std::optional<Snapshot> load_checkpoint(const fs::path& run_dir);

}  // namespace stoker

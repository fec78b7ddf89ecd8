#pragma once

#include <functional>
#include <optional>

#include "io/file.h"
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

/// Leaves the newest `keep` and that of `best_step`.
void remove_old_checkpoints(const fs::path& run_dir, int keep, std::int64_t best_step,
                            const CheckLock& check_lock);

/// Sets the newest checkpoint's `final_log_mark`.
void note_finish(const fs::path& run_dir, std::uint64_t log_mark);

/// The newest sound checkpoint, or nothing if there are none at all. Damaged ones are set aside
/// with a warning. Throws DataError if all are damaged, so that a run never starts over unasked.
std::optional<Snapshot> load_checkpoint(const fs::path& run_dir);

}  // namespace stoker

#include "train/checkpoint/checkpoints.h"

#include <algorithm>
#include <iomanip>
#include <map>
#include <random>

#include "base/encoding/checksum.h"
#include "base/encoding/text.h"
#include "io/sealed_file.h"
#include "stoker/base/warning.h"
#include "stoker/train/callbacks.h"
#include "train/checkpoint/state_json.h"
#include "train/learner/nan_check.h"

namespace stoker {

namespace {

constexpr JsonFormat state_format{"stoker-checkpoint", 1};
constexpr std::string_view step_prefix = "step-";
constexpr std::string_view weights_name = "model.safetensors";
constexpr std::string_view optimizer_name = "optimizer.safetensors";
constexpr std::string_view average_name = "average.safetensors";
constexpr std::string_view state_name = "state.json";
constexpr JsonFormat finish_format{"stoker-finish", 1};
constexpr std::string_view finish_name = "finish.json";

fs::path checkpoints_in(const fs::path& run_dir) { return run_dir / "checkpoints"; }

/// Where a checkpoint is while it is being written or removed.
fs::path scratch_in(const fs::path& run_dir) { return checkpoints_in(run_dir) / temporary_suffix; }

std::string rank_file_name(std::size_t index) { return concat("rank-", index + 1, ".safetensors"); }

/// The checkpoint folders by step, newest first.
using Folders = std::map<std::int64_t, fs::path, std::greater<>>;

Folders find_checkpoints(const fs::path& run_dir) {
  Folders found;
  if (is_in_object_store(run_dir) || is_present(checkpoints_in(run_dir))) {
    for (const auto& [name, type] : list_folder(checkpoints_in(run_dir))) {
      const auto step = name.starts_with(step_prefix)
                            ? parse_integer(name.substr(step_prefix.size()))
                            : std::nullopt;
      if (step) {
        found[*step] = checkpoints_in(run_dir) / name;
      }
    }
  }
  return found;
}

fs::path folder_for_step(const fs::path& run_dir, std::int64_t step) {
  return checkpoints_in(run_dir) / concat(step_prefix, std::setfill('0'), std::setw(9), step);
}

constexpr std::string_view abandoned_start = "abandoned ";

/// Takes the place of an unfinished checkpoint's state. A job that was frozen while it uploaded the
/// real one then fails on its condition, as it must, since the logs are about to be cut back.
std::string abandoned_state() {
  return concat(abandoned_start, to_hex(std::random_device()()), "\n");
}

/// On a disk, only a whole checkpoint gets its name, so whatever it lacks there is damage.
bool is_whole(const fs::path& folder) {
  if (!is_in_object_store(folder)) {
    return true;
  }
  static const std::size_t abandoned_size = abandoned_state().size();
  const FileStatus state = status_of(folder / state_name);
  return state.type != fs::file_type::not_found &&
         (state.size != abandoned_size ||
          !read_text(folder / state_name).starts_with(abandoned_start));
}

std::optional<fs::path> newest_checkpoint(const fs::path& run_dir) {
  for (const auto& [step, folder] : find_checkpoints(run_dir)) {
    if (is_whole(folder)) {
      return folder;
    }
  }
  return std::nullopt;
}

struct CheckpointFiles {
  std::map<std::string, Safetensors> arrays;
  std::string state;
};

CheckpointFiles files_of_checkpoint(const Snapshot& snapshot) {
  refuse_nan(snapshot.weights, snapshot.loop.step);
  CheckpointFiles files;
  const auto add = [&](std::string_view name, const NamedArrays& arrays) {
    files.arrays[std::string(name)] = {
        arrays, {{"format", "pt"}, {"step", std::to_string(snapshot.loop.step)}}};
  };
  add(weights_name, snapshot.weights);
  add(optimizer_name, snapshot.optimizer_state);
  if (!snapshot.average.empty()) {
    add(average_name, snapshot.average);
  }
  Json state = snapshot;
  state["has_average"] = !snapshot.average.empty();
  state["rank_files"] = Json::array();
  for (std::size_t index = 0; index < snapshot.other_ranks.size(); ++index) {
    if (const NamedArrays& arrays = snapshot.other_ranks[index].optimizer_state; !arrays.empty()) {
      add(rank_file_name(index), arrays);
      state["rank_files"].push_back(index);
    }
  }
  files.state = seal(state, state_format);
  return files;
}

void remove_object(const fs::path& file) { locate(file).volume->remove(plain_path(file)); }

/// All that an unfinished attempt at the same step has left is replaced or removed.
void upload_files(const fs::path& folder, const CheckpointFiles& files,
                  std::vector<UploadTask> before_state) {
  for (const auto& entry : files.arrays) {
    before_state.emplace_back([&] { save_safetensors(folder / entry.first, entry.second); });
  }
  before_state.emplace_back([&] {
    for (const auto& [name, type] : list_folder(folder)) {
      if (name != state_name && !files.arrays.contains(name)) {
        remove_object(folder / name);
      }
    }
  });
  run_at_once(before_state);
  replace_file(folder / state_name, files.state);
}

/// The state goes first, so that a crash leaves no part that counts. False if it had no files.
bool remove_upload(const fs::path& folder) {
  const std::vector<FolderEntry> entries = list_folder(folder);
  std::vector<UploadTask> rest;
  for (const FolderEntry& entry : entries) {
    if (entry.name == state_name) {
      remove_object(folder / state_name);
    } else {
      rest.emplace_back([file = folder / entry.name] { remove_object(file); });
    }
  }
  run_at_once(rest);
  return !entries.empty();
}

Snapshot read_checkpoint(const fs::path& folder) {
  const auto present = [&](std::string_view name) {
    if (!is_present(folder / name)) {
      throw DataError((folder / name).string(), ": the file is missing");
    }
    return folder / name;
  };
  bool has_average = false;
  std::vector<std::size_t> rank_files;
  Snapshot snapshot = read_sealed(present(state_name), state_format, [&](const Json& json) {
    has_average = json.at("has_average");
    json.at("rank_files").get_to(rank_files);
    return json.get<Snapshot>();
  });
  const auto read_arrays = [&](std::string_view name) {
    Safetensors file = load_safetensors(present(name));
    if (file.metadata["step"] != std::to_string(snapshot.loop.step)) {
      throw DataError((folder / name).string(), ": the file is from another checkpoint");
    }
    return std::move(file.arrays);
  };
  snapshot.weights = read_arrays(weights_name);
  snapshot.optimizer_state = read_arrays(optimizer_name);
  snapshot.average = has_average ? read_arrays(average_name) : NamedArrays();
  for (const std::size_t index : rank_files) {
    if (index >= snapshot.other_ranks.size()) {
      throw DataError((folder / state_name).string(), ": it lists a file of a rank that it lacks");
    }
    snapshot.other_ranks[index].optimizer_state = read_arrays(rank_file_name(index));
  }
  if (is_present(folder / finish_name)) {
    snapshot.final_log_mark =
        read_sealed(folder / finish_name, finish_format,
                    [](const Json& json) { return json.at("log_mark").get<std::uint64_t>(); });
  }
  return snapshot;
}

}  // namespace

bool has_checkpoints(const fs::path& run_dir) { return newest_checkpoint(run_dir).has_value(); }

fs::path set_aside(const fs::path& folder, std::string_view reason) {
  fs::path aside = concat(folder.string(), ".", reason);
  for (int number = 2; is_present(aside); ++number) {
    aside = concat(folder.string(), ".", reason, "-", number);
  }
  rename_durably(folder, aside);
  return aside;
}

void save_checkpoint(const fs::path& run_dir, const Snapshot& snapshot,
                     const CheckLock& check_lock) {
  const CheckpointFiles files = files_of_checkpoint(snapshot);
  const fs::path scratch = scratch_in(run_dir);
  check_lock();
  remove_quietly(scratch);
  try {
    create_folder(scratch);
    for (const auto& [name, contents] : files.arrays) {
      save_safetensors(scratch / name, contents);
      check_lock();
    }
    replace_file(scratch / state_name, files.state);
    rename_durably(scratch, folder_for_step(run_dir, snapshot.loop.step));
  } catch (...) {
    check_lock();
    remove_quietly(scratch);
    throw;
  }
}

void upload_checkpoint(const fs::path& run_dir, const Snapshot& snapshot, Uploads& uploads,
                       UploadTask then) {
  CheckpointFiles files = files_of_checkpoint(snapshot);
  uploads.wait_for("checkpoint");
  for (auto& [name, contents] : files.arrays) {
    detach_arrays(contents.arrays);
  }
  uploads.add("checkpoint",
              [folder = folder_for_step(run_dir, snapshot.loop.step), files = std::move(files),
               logs = uploads.storing_followed(), then = std::move(then)] {
                upload_files(folder, files, logs);
                then();
              });
}

void detach_arrays(NamedArrays& arrays) {
  for (auto& [name, array] : arrays) {
    array = array.copy();
  }
}

void remove_old_checkpoints(const fs::path& run_dir, Retention retention,
                            const CheckLock& check_lock) {
  const fs::path scratch = scratch_in(run_dir);
  check_lock();
  remove_quietly(scratch);
  for (const auto& [step, folder] : find_checkpoints(run_dir)) {
    if (retention.keep-- <= 0 && step != retention.best_step) {
      check_lock();
      // Renamed first, so that a crash leaves no part of it under a checkpoint's name.
      rename_durably(folder, scratch);
      remove_quietly(scratch);
    }
  }
}

// Only steps that no job will save again are removed, because a removal can have no condition.
void remove_old_uploads(const fs::path& run_dir, Retention retention, KnownSteps& known) {
  int newer = 0;
  for (const auto& entry : find_checkpoints(run_dir)) {
    const std::int64_t step = entry.first;
    const bool is_wanted = newer < retention.keep || step == retention.best_step;
    if (is_wanted && (known.whole.contains(step) || is_whole(entry.second))) {
      known.whole.insert(step);
      ++newer;
    } else if (newer > 0 && !known.empty.contains(step)) {
      known.whole.erase(step);
      quietly([&] {
        if (!remove_upload(entry.second)) {
          known.empty.insert(step);
        }
      });
    }
  }
}

void note_finish(const fs::path& run_dir, std::uint64_t log_mark) {
  replace_file(last_weights(run_dir).replace_filename(finish_name),
               seal({{"log_mark", log_mark}}, finish_format));
}

std::optional<Snapshot> load_checkpoint(const fs::path& run_dir) {
  std::vector<fs::path> damaged;
  std::vector<std::string> causes;
  for (const auto& [step, folder] : find_checkpoints(run_dir)) {
    if (!is_whole(folder)) {
      replace_file(folder / state_name, abandoned_state());
      continue;
    }
    std::optional<Snapshot> snapshot;
    try {
      snapshot = read_checkpoint(folder);
    } catch (const NewerFormatError&) {
      throw;
    } catch (const DataError& error) {
      damaged.push_back(folder);
      causes.emplace_back(error.what());
      continue;
    }
    for (std::size_t index = 0; index < damaged.size(); ++index) {
      warn(concat(causes[index], "; using the checkpoint of step ", step));
      set_aside(damaged[index], "damaged");
    }
    return snapshot;
  }
  if (!causes.empty()) {
    throw DataError(run_dir.string(), ": no checkpoint can be read: ", join(causes, "; "));
  }
  return std::nullopt;
}

fs::path best_weights(const fs::path& run_dir) {
  return checkpoints_in(plain_path(run_dir)) / "best" / weights_name;
}

fs::path last_weights(const fs::path& run_dir) {
  const std::optional<fs::path> folder = newest_checkpoint(plain_path(run_dir));
  if (!folder) {
    throw DataError(plain_path(run_dir).string(), ": there is no checkpoint in this folder");
  }
  return *folder / weights_name;
}

fs::path averaged_weights(const fs::path& run_dir) {
  fs::path path = last_weights(run_dir).replace_filename(average_name);
  if (!is_present(path)) {
    throw DataError(plain_path(run_dir).string(),
                    ": this run has no average of its weights; that takes Ema");
  }
  return path;
}

}  // namespace stoker

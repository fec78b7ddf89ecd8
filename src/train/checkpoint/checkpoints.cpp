#include "train/checkpoint/checkpoints.h"

#include <iomanip>
#include <map>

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

/// Those that are not whole are what a killed job was moving, in an object store.
Folders find_checkpoints(const fs::path& run_dir, bool are_whole = true) {
  Folders found;
  if (is_present(checkpoints_in(run_dir))) {
    for (const auto& [name, type] : list_folder(checkpoints_in(run_dir))) {
      const fs::path folder = checkpoints_in(run_dir) / name;
      const auto step = name.starts_with(step_prefix)
                            ? parse_integer(name.substr(step_prefix.size()))
                            : std::nullopt;
      if (step && is_present(folder / moving_mark) != are_whole) {
        found[*step] = folder;
      }
    }
  }
  return found;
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

bool has_checkpoints(const fs::path& run_dir) { return !find_checkpoints(run_dir).empty(); }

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
  const std::int64_t step = snapshot.loop.step;
  refuse_nan(snapshot.weights, step);
  const fs::path scratch = scratch_in(run_dir);
  check_lock();
  remove_quietly(scratch);
  try {
    create_folder(scratch);
    const std::map<std::string, std::string> metadata = {{"format", "pt"},
                                                         {"step", std::to_string(step)}};
    const auto save_arrays = [&](std::string_view name, const NamedArrays& arrays) {
      save_safetensors(scratch / name, {arrays, metadata});
      check_lock();
    };
    save_arrays(weights_name, snapshot.weights);
    save_arrays(optimizer_name, snapshot.optimizer_state);
    if (!snapshot.average.empty()) {
      save_arrays(average_name, snapshot.average);
    }
    Json state = snapshot;
    state["has_average"] = !snapshot.average.empty();
    state["rank_files"] = Json::array();
    for (std::size_t index = 0; index < snapshot.other_ranks.size(); ++index) {
      if (const NamedArrays& arrays = snapshot.other_ranks[index].optimizer_state;
          !arrays.empty()) {
        save_arrays(rank_file_name(index), arrays);
        state["rank_files"].push_back(index);
      }
    }
    replace_file(scratch / state_name, seal(state, state_format));
    rename_durably(scratch, checkpoints_in(run_dir) /
                                concat(step_prefix, std::setfill('0'), std::setw(9), step));
  } catch (...) {
    check_lock();
    remove_quietly(scratch);
    throw;
  }
}

void remove_old_checkpoints(const fs::path& run_dir, int keep, std::int64_t best_step,
                            const CheckLock& check_lock) {
  const fs::path scratch = scratch_in(run_dir);
  check_lock();
  remove_quietly(scratch);
  Folders unwanted = find_checkpoints(run_dir, /*are_whole=*/false);
  for (const auto& [saved_step, folder] : find_checkpoints(run_dir)) {
    if (keep-- <= 0 && saved_step != best_step) {
      unwanted[saved_step] = folder;
    }
  }
  for (const auto& [saved_step, folder] : unwanted) {
    check_lock();
    // Renamed first, so that a crash leaves no part of it under a checkpoint's name.
    rename_durably(folder, scratch);
    remove_quietly(scratch);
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
  return checkpoints_in(run_dir) / "best" / weights_name;
}

fs::path last_weights(const fs::path& run_dir) {
  const Folders folders = find_checkpoints(run_dir);
  if (folders.empty()) {
    throw DataError(run_dir.string(), ": there is no checkpoint in this folder");
  }
  return folders.begin()->second / weights_name;
}

fs::path averaged_weights(const fs::path& run_dir) {
  fs::path path = last_weights(run_dir).replace_filename(average_name);
  if (!is_present(path)) {
    throw DataError(run_dir.string(), ": this run has no average of its weights; that takes Ema");
  }
  return path;
}

}  // namespace stoker

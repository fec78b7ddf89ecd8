#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "foreign/worker_pool.h"

namespace stoker::foreign {

/// Says how to start workers now, or nothing if their setup would have the hash that it is given.
using Launcher = std::function<std::optional<Launch>(std::optional<std::uint64_t> known_hash)>;

/// A runner whose functions run in worker processes. They start with the first reader, and end when
/// no reader or flow holds on to them (see Stage::start). `launch` is called for each epoch.
std::shared_ptr<const Runner> make_worker_runner(int processes, Launcher launch);

/// Ends the workers of all runners, before this process exits.
void end_all_workers();

}  // namespace stoker::foreign

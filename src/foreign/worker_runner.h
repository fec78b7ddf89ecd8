#pragma once

#include <functional>
#include <memory>

#include "foreign/worker_pool.h"

namespace stoker::foreign {

/// A runner whose functions run in worker processes. They start with the first reader, and end when
/// no reader or flow holds on to them (see Stage::start). `launch` is called for each start.
std::shared_ptr<const Runner> make_worker_runner(int processes, std::function<Launch()> launch);

/// Ends the workers of all runners, before this process exits.
void end_all_workers();

}  // namespace stoker::foreign

#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "stoker/group/group.h"

namespace stoker {

using RankProgram = std::function<void(const std::shared_ptr<Group>& group)>;

/// Runs the program as each of so many ranks, which are threads. Returns the message of what each
/// threw, or an empty one. To wait for a rank that has ended is a GroupError.
std::vector<std::string> errors_on_ranks(int size, const RankProgram& program);

/// The same, but the test fails if any throws.
void on_ranks(int size, const RankProgram& program);

}  // namespace stoker

#pragma once

#include "convert/interpreter.h"
#include "stoker/group/group.h"
#include "stoker/group/sync.h"

namespace stoker::python {

/// Of a `stoker.Group`, which it refers to weakly.
std::shared_ptr<Group> to_group(nb::handle group);

/// "mean", "delta", or a function of a `stoker.Pushed`, which it refers to weakly.
Combiner to_combiner(nb::handle combine);

}  // namespace stoker::python

#pragma once

#include <map>
#include <string>

#include "frames/blocks/bound_inputs.h"

namespace stoker::frames {

using Kinds = std::map<std::string, Kind>;

/// Throws UsageError unless each is the name of an input.
void check_kinds(const Kinds& kinds, const BoundInputs& inputs);

/// What is declared, or else what the name implies.
Kind kind_of(const std::string& name, const Kinds& kinds);

/// A row's cells as a flow's sample: with arrays of its own, with its kinds, and with images in
/// place of their bytes and paths.
Sample as_sample(Sample cells, const Kinds& kinds);

}  // namespace stoker::frames

#pragma once

#include <memory>

#include "stoker/data/options.h"

namespace stoker {

/// A collator that pads, or keeps as lists, the fields that the options name, and stacks the rest.
std::shared_ptr<const Collator> padding_collator(const BatchOptions& options);

}  // namespace stoker

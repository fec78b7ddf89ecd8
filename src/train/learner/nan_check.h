#pragma once

#include "stoker/train/safetensors.h"

namespace stoker {

/// Throws TrainingError if a weight holds a NaN. A finite loss does not rule that out, since the
/// update comes after it. Infinities pass, because attention masks are buffers full of them.
void refuse_nan(const NamedArrays& weights, std::int64_t step);

}  // namespace stoker

#pragma once

#include <cstdint>

#include "data/plan/selection.h"

namespace stoker {

/// Sample `index` of an epoch that takes `per_epoch` samples from the endless run of the source's
/// own epochs, going on where the epoch before has ended.
inline Located in_cycle(const Source& source, std::int64_t per_epoch, std::int64_t index,
                        RandomKey key) {
  const __int128_t taken = static_cast<__int128_t>(key.epoch) * per_epoch + index;
  key.epoch = static_cast<std::int64_t>(taken / source.size() % (INT64_MAX / 2));
  return {&source, static_cast<std::int64_t>(taken % source.size()), key};
}

}  // namespace stoker

#pragma once

#include "io/stores/transport.h"

namespace stoker {

/// A store that tries each request again while its failures may pass.
///
/// A `put` whose answer was lost is recognized by its contents, so writers that race for one
/// object must each put something different.
std::shared_ptr<ObjectStore> retrying_store(std::shared_ptr<Transport> transport);

}  // namespace stoker

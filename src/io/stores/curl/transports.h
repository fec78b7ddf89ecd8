#pragma once

#include "io/stores/transport.h"

namespace stoker {

/// With the keys, region and endpoint that the environment has now.
std::shared_ptr<Transport> s3_transport();

/// Reads from web servers.
std::shared_ptr<Transport> web_transport();

}  // namespace stoker

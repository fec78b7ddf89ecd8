#pragma once

// The schemes that are served without a call to `mount`.

#include "io/stores/transport.h"
#include "io/volume.h"

namespace stoker {

/// Whether a call to `mount` has settled what serves a path, or it is under "memory://".
bool is_mounted(const fs::path& path);

struct ServedScheme {
  std::shared_ptr<ObjectStore> store;
  std::shared_ptr<Volume> volume;
};

/// Made on first use, and again when the clients' variables in the environment have changed. Both
/// are null if nothing serves the scheme.
ServedScheme serve_scheme(const std::string& scheme);

/// Returns null for a scheme that it does not know.
using TransportMaker = std::shared_ptr<Transport> (*)(const std::string& scheme);

/// Replaces `curl_transport`, for a host language that has clients of its own.
void make_transports_with(TransportMaker maker);

/// For s3, http and https. Throws UsageError for those if libcurl is missing.
std::shared_ptr<Transport> curl_transport(const std::string& scheme);
/// Whether that would return a transport.
bool curl_serves(const std::string& scheme);

}  // namespace stoker

#include "io/stores/addresses.h"
#include "io/stores/schemes.h"

namespace stoker {

std::shared_ptr<Transport> curl_transport(const std::string& scheme) {
  if (scheme == "s3" || is_web_scheme(scheme)) {
    throw UsageError(scheme, ":// addresses need libcurl, but STOKER_WITH_CURL was off");
  }
  return nullptr;
}

bool curl_serves(const std::string& /*scheme*/) { return false; }

}  // namespace stoker

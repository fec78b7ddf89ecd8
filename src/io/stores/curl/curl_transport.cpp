#include "io/stores/addresses.h"
#include "io/stores/curl/curl_library.h"
#include "io/stores/curl/transports.h"
#include "io/stores/schemes.h"

namespace stoker {

std::shared_ptr<Transport> curl_transport(const std::string& scheme) {
  if (scheme == "s3") {
    return s3_transport();
  }
  return is_web_scheme(scheme) ? web_transport() : nullptr;
}

bool curl_serves(const std::string& scheme) {
  try {
    return (scheme == "s3" || is_web_scheme(scheme)) && CurlLibrary::get().initialized == CURLE_OK;
  } catch (const UsageError&) {
    return false;
  }
}

}  // namespace stoker

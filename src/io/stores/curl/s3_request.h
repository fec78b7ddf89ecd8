#pragma once

#include "io/stores/curl/http_client.h"

namespace stoker {

struct S3Settings {
  /// From the standard variables.
  static S3Settings from_environment();

  /// Empty for AWS itself.
  std::string endpoint;
  std::string region;
  /// Without a key, requests are not signed.
  std::string key;
  std::string secret;
  std::string token;
};

struct S3Call {
  std::string method;
  std::string bucket;
  std::string key = {};
  std::map<std::string, std::string> query = {};
  HttpHeaders headers = {};
};

/// With Signature Version 4. libcurl's own differs between its releases in how it treats escapes,
/// queries and headers, and we run with whichever the system has.
HttpRequest signed_request(const S3Settings& settings, const S3Call& call);

}  // namespace stoker

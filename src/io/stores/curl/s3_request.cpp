#include "io/stores/curl/s3_request.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "base/encoding/text.h"
#include "io/stores/addresses.h"

namespace stoker {
namespace {

using Sha256 = std::array<std::uint8_t, SHA256_DIGEST_LENGTH>;

Sha256 sha256_of(std::string_view text) {
  Sha256 digest{};
  SHA256(bytes_of(text).data(), text.size(), digest.data());
  return digest;
}

Sha256 hmac_of(Bytes key, std::string_view text) {
  Sha256 digest{};
  HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), bytes_of(text).data(), text.size(),
       digest.data(), nullptr);
  return digest;
}

std::string digest_in_hex(const Sha256& digest) {
  std::string text;
  for (const std::uint8_t byte : digest) {
    text += escaped(byte).substr(2);
  }
  return text;
}

std::string signing_time() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%Y%m%dT%H%M%SZ", gmtime_r(&now, &parts));
  return text.data();
}

void add_signature(const S3Settings& settings, const std::string& path, const std::string& query,
                   HttpRequest& request) {
  const std::string time = signing_time();
  request.headers["x-amz-date"] = time;
  request.headers["x-amz-content-sha256"] = "UNSIGNED-PAYLOAD";
  if (!settings.token.empty()) {
    request.headers["x-amz-security-token"] = settings.token;
  }
  std::vector<std::string> names;
  std::string lines;
  for (const auto& [name, value] : request.headers) {
    names.push_back(name);
    lines += concat(name, ":", value, "\n");
  }
  const std::string canonical =
      join({request.method, path, query, lines, join(names, ";"), "UNSIGNED-PAYLOAD"}, "\n");
  const std::vector<std::string> scope = {time.substr(0, 8), settings.region, "s3", "aws4_request"};
  Sha256 key = hmac_of(bytes_of("AWS4" + settings.secret), scope[0]);
  for (std::size_t part = 1; part < scope.size(); ++part) {
    key = hmac_of(key, scope[part]);
  }
  const std::string summary =
      join({"AWS4-HMAC-SHA256", time, join(scope, "/"), digest_in_hex(sha256_of(canonical))}, "\n");
  request.headers["authorization"] = concat("AWS4-HMAC-SHA256 Credential=", settings.key, "/",
                                            join(scope, "/"), ", SignedHeaders=", join(names, ";"),
                                            ", Signature=", digest_in_hex(hmac_of(key, summary)));
}

std::string first_variable(const char* name, const char* other) {
  const std::string value = environment_variable(name);
  return value.empty() ? environment_variable(other) : value;
}

/// Up to the key. AWS has the bucket in the host's name, if its certificate fits that.
std::string bucket_url(const S3Settings& settings, const std::string& bucket) {
  if (!settings.endpoint.empty()) {
    return concat(settings.endpoint, "/", percent_encoded(bucket));
  }
  const std::string host = concat("s3.", settings.region, ".amazonaws.com",
                                  settings.region.starts_with("cn-") ? ".cn" : "");
  if (bucket.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string::npos) {
    return concat("https://", bucket, ".", host);
  }
  return concat("https://", host, "/", percent_encoded(bucket));
}

}  // namespace

S3Settings S3Settings::from_environment() {
  S3Settings settings{.endpoint = first_variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"),
                      .region = first_variable("AWS_REGION", "AWS_DEFAULT_REGION"),
                      .key = environment_variable("AWS_ACCESS_KEY_ID"),
                      .secret = environment_variable("AWS_SECRET_ACCESS_KEY"),
                      .token = environment_variable("AWS_SESSION_TOKEN")};
  if (settings.endpoint.empty()) {
    settings.endpoint = environment_variable("AWS_ENDPOINT");  // obstore takes this name too.
  }
  if (settings.key.empty() != settings.secret.empty()) {
    throw UsageError("expected both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither");
  }
  if (!settings.endpoint.empty() && !settings.endpoint.starts_with("http://") &&
      !settings.endpoint.starts_with("https://")) {
    throw UsageError("AWS_ENDPOINT_URL: expected an address that starts with https:// or http://");
  }
  settings.endpoint.resize(settings.endpoint.find_last_not_of('/') + 1);
  if (settings.region.empty()) {
    settings.region = "us-east-1";
  }
  return settings;
}

HttpRequest signed_request(const S3Settings& settings, const S3Call& call) {
  std::vector<std::string> pairs;
  pairs.reserve(call.query.size());
  for (const auto& [name, value] : call.query) {
    pairs.push_back(concat(name, "=", percent_encoded(value)));
  }
  const std::string query = join(pairs, "&");
  const std::string url =
      concat(bucket_url(settings, call.bucket), "/", percent_encoded(call.key, "/"));
  const std::size_t host = url.find("://") + 3;
  const std::size_t path = url.find('/', host);
  HttpRequest request{call.method, query.empty() ? url : concat(url, "?", query), call.headers};
  request.headers["host"] = url.substr(host, path - host);
  if (!settings.key.empty()) {
    add_signature(settings, url.substr(path), query, request);
  }
  return request;
}

}  // namespace stoker

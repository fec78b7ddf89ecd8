#include "io/stores/transport.h"

#include <map>

#include "base/encoding/text.h"
#include "io/stores/addresses.h"

namespace stoker {
namespace {

/// Our words for the causes that a user can mend. A service's own may quote keys and signatures.
std::string explain_refusal(const std::string& code) {
  static const auto* const causes = new std::map<std::string, std::string>{
      {"NoSuchBucket", "there is no such bucket"},
      {"ContainerNotFound", "there is no such container"},
      {"NoSuchKey", "there is no such object"},
      {"InvalidAccessKeyId", "the service does not know the key in AWS_ACCESS_KEY_ID"},
      {"SignatureDoesNotMatch", "the signature was refused; check AWS_SECRET_ACCESS_KEY"},
      {"ExpiredToken", "the token in AWS_SESSION_TOKEN has expired"},
      {"InvalidToken", "the token in AWS_SESSION_TOKEN was refused"},
      {"InvalidTokenId", "the token in AWS_SESSION_TOKEN was refused"},
      {"RequestTimeTooSkewed", "this machine's clock is too far from the service's"},
      {"Unsigned", "no keys were sent; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"},
  };
  const auto found = causes->find(code);
  return found == causes->end() ? "" : found->second;
}

}  // namespace

void throw_refusal(const std::string& uri, std::int64_t status, const std::string& code,
                   const std::string& detail) {
  const std::string answer = concat("HTTP ", status, code.empty() ? "" : " ", printable(code));
  // S3 has passing failures with other statuses, and even reports them after a 200.
  if (is_passing_status(status) || code == "RequestTimeout" || code == "InternalError" ||
      code == "SlowDown" || code == "ConditionalRequestConflict" || code == "OperationAborted") {
    throw PassingFailure(PassingFailure::Kind::busy, answer);
  }
  if (code == "WrongRegion") {
    throw IoError(make_error_code(std::errc::invalid_argument), uri, ": the bucket is in ",
                  detail.empty() ? "another region" : "the region " + printable(detail),
                  "; set AWS_REGION to that");
  }
  std::errc cause = std::errc::io_error;
  if (status == 404 || status == 410) {
    cause = std::errc::no_such_file_or_directory;
  } else if (status == 401 || status == 403 || code.find("Token") != std::string::npos) {
    cause = std::errc::permission_denied;
  } else if (status == 405 || status == 501) {
    cause = std::errc::operation_not_supported;
  }
  std::string reason = explain_refusal(code);
  if (reason.empty()) {
    reason = detail.empty() ? "the server refused" : printable(without_secrets(detail, uri));
  }
  throw IoError(make_error_code(cause), uri, ": ", reason, " (", answer, ")");
}

std::string version_of_tag(std::string_view tag) {
  tag.remove_prefix(tag.starts_with("W/") ? 2 : 0);
  const bool is_quoted = tag.size() >= 2 && tag.starts_with('"') && tag.ends_with('"');
  return std::string(is_quoted ? tag.substr(1, tag.size() - 2) : tag);
}

}  // namespace stoker

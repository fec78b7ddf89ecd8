#include "io/stores/addresses.h"
#include "io/stores/curl/http_client.h"
#include "io/stores/curl/transports.h"
#include "io/volume.h"

namespace stoker {
namespace {

HttpRequest web_request(const std::string& method, const std::string& uri) {
  const Address address = address_of(uri);
  return {.method = method,
          .url = web_url(address),
          .headers = {{"accept-encoding", "identity"}},
          .login = percent_decoded(address.login),
          .follows_redirects = true};
}

/// Servers send "folder" on to "folder/", which is a page about it.
bool leads_to_folder(const HttpAnswer& answer) {
  return answer.final_url.substr(0, answer.final_url.find('?')).ends_with('/') &&
         answer.header("content-type").starts_with("text/html");
}

class WebTransport final : public Transport {
 public:
  std::optional<ObjectInfo> head(const Attempt& attempt) override {
    HttpAnswer answer = client_.send(attempt, web_request("HEAD", attempt.uri));
    std::uint64_t counted = 0;
    // An address that is signed for GET refuses HEAD, and some servers tell no size.
    if (answer.status != 404 && (answer.status != 200 || !answer.object_size())) {
      HttpRequest request = web_request("GET", attempt.uri);
      request.headers["range"] = "bytes=0-0";
      request.receive = [&](const HttpAnswer& partial, Bytes piece) {
        counted += piece.size();
        return partial.status == 206 || !partial.object_size();
      };
      answer = client_.send(attempt, request);
    }
    if (answer.status == 404 || answer.status == 410 ||
        (answer.is_success() && leads_to_folder(answer))) {
      return std::nullopt;
    }
    if (answer.status == 416) {  // Not even one byte.
      return ObjectInfo{0, version_in(answer)};
    }
    if (!answer.is_success() || (answer.status == 206 && !answer.object_size())) {
      throw_refusal(attempt.uri, answer.status, "", answer.is_success() ? "it has no size" : "");
    }
    return ObjectInfo{answer.object_size().value_or(counted), version_in(answer)};
  }

  /// It compares versions itself, since If-Match fails on a weak ETag and many servers ignore it.
  bool get(const Attempt& attempt, const std::string& version, std::uint64_t offset,
           std::uint64_t size, const std::function<void(Bytes)>& take) override {
    HttpRequest request = web_request("GET", attempt.uri);
    RangeReceiver receiver(version, offset, size, take);
    receiver.prepare(request);
    const HttpAnswer answer = client_.send(attempt, request);
    if (!answer.is_success() && !receiver.is_stale(answer)) {
      throw_refusal(attempt.uri, answer.status, "", "");
    }
    return !receiver.is_stale(answer);
  }

  std::optional<std::string> put(const Attempt& attempt, const std::vector<Bytes>& /*pieces*/,
                                 const PutCondition& /*condition*/) override {
    refuse("write to", attempt);
  }
  ListedPage list(const Attempt& attempt, const std::string& /*token*/) override {
    refuse("list", attempt);
  }
  void remove(const Attempt& attempt) override { refuse("remove from", attempt); }

 private:
  [[noreturn]] static void refuse(const std::string& action, const Attempt& attempt) {
    throw_cannot(action + " a web server", attempt.uri, std::errc::operation_not_supported);
  }

  HttpClient client_{environment_variable("SSL_CERT_FILE")};
};

}  // namespace

std::shared_ptr<Transport> web_transport() { return std::make_shared<WebTransport>(); }

}  // namespace stoker

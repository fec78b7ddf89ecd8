#pragma once

#include <map>

#include "base/threads/fork.h"
#include "io/stores/transport.h"

namespace stoker {

/// By their names in lower case.
using HttpHeaders = std::map<std::string, std::string>;

struct HttpAnswer {
  std::int64_t status = 0;
  HttpHeaders headers;
  /// Unless `receive` got it.
  std::string body;
  /// Where the redirects have led.
  std::string final_url;

  /// Empty if it is missing.
  std::string header(const std::string& name) const;
  /// Of the whole object, also if this is a part of it.
  std::optional<std::uint64_t> object_size() const;
  bool is_success() const { return status / 100 == 2; }
};

struct HttpRequest {
  std::string method;
  std::string url;
  HttpHeaders headers = {};
  std::vector<Bytes> body = {};
  /// "user:password", which a redirect does not take to another host.
  std::string login = {};
  bool follows_redirects = false;
  /// Gets the body of a success in pieces, while it returns true.
  std::function<bool(const HttpAnswer&, Bytes)> receive = {};
};

class HttpConnection;

/// Makes requests through libcurl, from any thread, on connections that it keeps.
class HttpClient {
 public:
  /// Without a file of certificates, it trusts the system's.
  explicit HttpClient(std::string certificates);
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;
  ~HttpClient();

  /// Throws PassingFailure, also for a status that says so.
  HttpAnswer send(const Attempt& attempt, const HttpRequest& request);

 private:
  std::unique_ptr<HttpConnection> take_connection();

  std::string certificates_;
  ForkSafeMutex mutex_;
  std::vector<std::unique_ptr<HttpConnection>> idle_;
};

/// Hands the answer to a request for a range to a `get`'s `take`, even if the server sends all.
class RangeReceiver {
 public:
  RangeReceiver(std::string version, std::uint64_t offset, std::uint64_t size,
                const std::function<void(Bytes)>& take)
      : version_(std::move(version)), offset_(offset), size_(size), take_(take) {}

  void prepare(HttpRequest& request);
  /// Whether the answer is about another version, or about an object that is too short.
  bool is_stale(const HttpAnswer& answer) const;

 private:
  bool receive(const HttpAnswer& answer, Bytes piece);

  std::string version_;
  std::uint64_t offset_;
  std::uint64_t size_;
  const std::function<void(Bytes)>& take_;
  /// Of the next byte to arrive, once the first has.
  std::optional<std::uint64_t> position_;
};

/// The ETag, or else the time of the last change.
std::string version_in(const HttpAnswer& answer);

/// Empty if it is not set.
std::string environment_variable(const char* name);

}  // namespace stoker

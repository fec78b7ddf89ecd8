#include "io/stores/curl/http_client.h"

#include <fcntl.h>

#include <algorithm>
#include <array>

#include "base/encoding/text.h"
#include "base/environment.h"
#include "base/stopwatch.h"
#include "base/threads/host.h"
#include "io/stores/addresses.h"
#include "io/stores/curl/curl_library.h"

namespace stoker {

/// libcurl's handles for one transfer at a time. The driver keeps the sockets between transfers.
class HttpConnection {
 public:
  HttpConnection() = default;
  HttpConnection(const HttpConnection&) = delete;
  HttpConnection& operator=(const HttpConnection&) = delete;
  ~HttpConnection() {
    if (!mark.is_inherited()) {  // A child would end its parent's TLS sessions.
      curl.free_transfer(transfer);
      curl.free_driver(driver);
    }
  }

  const CurlLibrary& curl = CurlLibrary::get();
  CURL* transfer = curl.new_transfer();
  CURLM* driver = curl.new_driver();
  ProcessMark mark;
};

namespace {

// NOLINTBEGIN(google-runtime-int): libcurl takes its numbers as long.
constexpr long transfer_buffer_size = 256 << 10;
/// A page of a listing is much shorter.
constexpr std::size_t longest_kept_body = 16 << 20;

/// One request and its answer.
class HttpExchange {
 public:
  HttpExchange(HttpConnection& connection, const Attempt& attempt, const HttpRequest& request)
      : connection_(connection), curl_(connection.curl), attempt_(attempt), request_(request) {}
  HttpExchange(const HttpExchange&) = delete;
  HttpExchange& operator=(const HttpExchange&) = delete;
  ~HttpExchange() {
    curl_.remove(connection_.driver, connection_.transfer);
    curl_.reset(connection_.transfer);
    curl_.free_list(header_lines_);
  }

  HttpAnswer run(const std::string& certificates) {
    set_up_connection(certificates);
    set_up_request();
    const CURLcode result = drive();
    if (thrown_) {
      std::rethrow_exception(thrown_);
    }
    if (result != CURLE_OK && !has_enough_) {
      fail(result);
    }
    const char* url = nullptr;
    curl_.get_info(connection_.transfer, CURLINFO_EFFECTIVE_URL, &url);
    answer_.final_url = url == nullptr ? "" : url;
    return std::move(answer_);
  }

 private:
  template <typename Value>
  void set(CURLoption option, Value value) {
    curl_.set_option(connection_.transfer, option, value);
  }

  void set_up_connection(const std::string& certificates) {
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_ERRORBUFFER, cause_.data());
    set(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
    set(CURLOPT_BUFFERSIZE, transfer_buffer_size);
    set(CURLOPT_UPLOAD_BUFFERSIZE, transfer_buffer_size);
    set(CURLOPT_CONNECTTIMEOUT_MS, static_cast<long>(attempt_.stall_seconds * 750) + 1);
    set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    set(
        CURLOPT_SOCKOPTFUNCTION, +[](void* /*unused*/, curl_socket_t socket, curlsocktype) {
          fcntl(socket, F_SETFD, FD_CLOEXEC);
          return CURL_SOCKOPT_OK;
        });
    if (!certificates.empty()) {
      set(CURLOPT_CAINFO, certificates.c_str());
    }
    set(CURLOPT_FOLLOWLOCATION, request_.follows_redirects ? 1L : 0L);
    set(CURLOPT_MAXREDIRS, 10L);
    // CURLOPT_REDIR_PROTOCOLS is deprecated, but older versions lack what replaces it.
    constexpr auto redirect_protocols = static_cast<CURLoption>(182);
    const bool is_secure = request_.url.starts_with("https:");
    set(redirect_protocols, static_cast<long>(CURLPROTO_HTTPS | (is_secure ? 0 : CURLPROTO_HTTP)));
  }

  void set_up_request() {
    set(CURLOPT_URL, request_.url.c_str());
    set(CURLOPT_PATH_AS_IS, 1L);
    set(CURLOPT_USERAGENT, "stoker");
    if (!request_.login.empty()) {
      set(CURLOPT_USERPWD, request_.login.c_str());
    }
    for (const auto& [name, value] : request_.headers) {
      header_lines_ = curl_.append(header_lines_, concat(name, ": ", value).c_str());
    }
    header_lines_ = curl_.append(header_lines_, "Expect:");
    set(CURLOPT_HTTPHEADER, header_lines_);
    set(CURLOPT_NOBODY, request_.method == "HEAD" ? 1L : 0L);
    if (request_.method == "PUT" || request_.method == "POST") {
      set(CURLOPT_UPLOAD, 1L);
      set(CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(size_of_pieces(request_.body)));
    }
    set(CURLOPT_CUSTOMREQUEST, request_.method.c_str());
    set(CURLOPT_HEADERFUNCTION, &call_back<&HttpExchange::on_header>);
    set(CURLOPT_WRITEFUNCTION, &call_back<&HttpExchange::on_body>);
    set(CURLOPT_READFUNCTION, &call_back<&HttpExchange::on_room>);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_WRITEDATA, this);
    set(CURLOPT_READDATA, this);
  }

  CURLcode drive() {
    curl_.add(connection_.driver, connection_.transfer);
    for (int running = 1;;) {
      if (curl_.perform(connection_.driver, &running) != CURLM_OK) {
        return CURLE_FAILED_INIT;
      }
      if (running == 0) {
        const CURLMsg* message = curl_.read_result(connection_.driver, &running);
        return message == nullptr ? CURLE_FAILED_INIT : message->data.result;
      }
      if (std::exchange(has_moved_, false)) {
        silence_ = {};
      } else if (silence_.seconds() > attempt_.stall_seconds) {
        throw PassingFailure(PassingFailure::Kind::stalled,
                             concat("nothing came for ", attempt_.stall_seconds, " s"));
      }
      check_interrupt();
      curl_.poll(connection_.driver, nullptr, 0, static_cast<int>(poll_interval.count()), nullptr);
    }
  }

  /// No exception may pass through libcurl.
  template <std::size_t (HttpExchange::*Method)(std::span<char>)>
  static std::size_t call_back(char* data, std::size_t /*one*/, std::size_t size, void* exchange) {
    auto& self = *static_cast<HttpExchange*>(exchange);
    self.has_moved_ = true;
    try {
      return (self.*Method)({data, size});
    } catch (...) {
      self.thrown_ = std::current_exception();
      return 0;
    }
  }

  std::size_t on_header(std::span<char> text) {
    const std::string_view line(text.data(), text.size());
    if (line.starts_with("HTTP/")) {
      answer_ = {.status = parse_integer(line.substr(line.find(' ') + 1, 3)).value_or(0)};
    } else if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
      answer_.headers[lower_case(line.substr(0, colon))] = trim(line.substr(colon + 1));
    }
    return text.size();
  }

  std::size_t on_body(std::span<char> text) {
    if (request_.receive && answer_.is_success()) {
      has_enough_ = !request_.receive(answer_, bytes_of({text.data(), text.size()}));
    } else {
      answer_.body.append(text.data(), text.size());
      has_enough_ = answer_.body.size() > longest_kept_body;
    }
    return has_enough_ ? 0 : text.size();
  }

  std::size_t on_room(std::span<char> room) {
    while (unsent_.empty() && next_piece_ < request_.body.size()) {
      unsent_ = request_.body[next_piece_++];
    }
    const std::size_t count = std::min(room.size(), unsent_.size());
    std::copy_n(text_of(unsent_).data(), count, room.data());
    unsent_ = unsent_.subspan(count);
    return count;
  }

  [[noreturn]] void fail(CURLcode result) const {
    const std::string cause = printable(
        without_secrets(cause_[0] == 0 ? curl_.describe(result) : cause_.data(), attempt_.uri));
    switch (result) {
      case CURLE_COULDNT_RESOLVE_PROXY:
      case CURLE_COULDNT_RESOLVE_HOST:
      case CURLE_COULDNT_CONNECT:
      case CURLE_OPERATION_TIMEDOUT:
      case CURLE_SSL_CONNECT_ERROR:
        throw PassingFailure(PassingFailure::Kind::unreachable, cause);
      case CURLE_PARTIAL_FILE:
      case CURLE_GOT_NOTHING:
      case CURLE_SEND_ERROR:
      case CURLE_RECV_ERROR:
      case CURLE_SEND_FAIL_REWIND:
      case CURLE_WEIRD_SERVER_REPLY:
        throw PassingFailure(PassingFailure::Kind::cut, cause);
      default:
        throw IoError(make_error_code(std::errc::io_error), attempt_.uri, ": ", cause);
    }
  }

  HttpConnection& connection_;
  const CurlLibrary& curl_;
  const Attempt& attempt_;
  const HttpRequest& request_;
  curl_slist* header_lines_ = nullptr;
  std::size_t next_piece_ = 0;
  Bytes unsent_;
  HttpAnswer answer_;
  bool has_enough_ = false;
  bool has_moved_ = false;
  Stopwatch silence_;
  std::exception_ptr thrown_;
  std::array<char, CURL_ERROR_SIZE> cause_{};
};
// NOLINTEND(google-runtime-int)

std::optional<std::uint64_t> count_in_header(std::string_view text) {
  const std::int64_t count = parse_integer(text).value_or(-1);
  return count < 0 ? std::nullopt : std::optional<std::uint64_t>(count);
}

}  // namespace

std::string HttpAnswer::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

std::optional<std::uint64_t> HttpAnswer::object_size() const {
  const std::string range = header("content-range");
  return count_in_header(status == 200 ? header("content-length")
                                       : range.substr(range.find('/') + 1));
}

HttpClient::HttpClient(std::string certificates) : certificates_(std::move(certificates)) {
  CurlLibrary::get();
}

HttpClient::~HttpClient() = default;

std::unique_ptr<HttpConnection> HttpClient::take_connection() {
  std::unique_lock lock(mutex_);
  if (!idle_.empty() && idle_.back()->mark.is_inherited()) {
    idle_.clear();
  }
  if (idle_.empty()) {
    lock.unlock();
    return std::make_unique<HttpConnection>();
  }
  std::unique_ptr<HttpConnection> connection = std::move(idle_.back());
  idle_.pop_back();
  return connection;
}

HttpAnswer HttpClient::send(const Attempt& attempt, const HttpRequest& request) {
  std::unique_ptr<HttpConnection> connection = take_connection();
  HttpAnswer answer = HttpExchange(*connection, attempt, request).run(certificates_);
  {
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(connection));
  }
  if (is_passing_status(answer.status)) {
    const std::uint64_t wait = count_in_header(answer.header("retry-after")).value_or(0);
    throw PassingFailure(PassingFailure::Kind::busy, concat("HTTP ", answer.status),
                         static_cast<double>(wait));
  }
  return answer;
}

void RangeReceiver::prepare(HttpRequest& request) {
  request.headers["range"] = concat("bytes=", offset_, "-", offset_ + size_ - 1);
  request.receive = [this](const HttpAnswer& answer, Bytes piece) {
    return receive(answer, piece);
  };
}

bool RangeReceiver::is_stale(const HttpAnswer& answer) const {
  if (!answer.is_success()) {
    return answer.status == 412 || answer.status == 416;
  }
  const std::string version = version_in(answer);
  return (!version_.empty() && !version.empty() && version != version_) ||
         answer.object_size().value_or(UINT64_MAX) < offset_ + size_;
}

bool RangeReceiver::receive(const HttpAnswer& answer, Bytes piece) {
  if (!position_) {
    if (is_stale(answer)) {
      return false;
    }
    const std::string range = answer.header("content-range");  // "bytes 0-99/1000"
    const std::string start = range.substr(0, range.find('-')).substr(range.find(' ') + 1);
    position_ = answer.status == 206 ? count_in_header(start).value_or(UINT64_MAX) : 0;
    if (*position_ > offset_) {
      throw PassingFailure(PassingFailure::Kind::cut, "the server sent another range");
    }
  }
  const std::uint64_t end = offset_ + size_;
  const std::uint64_t first = *position_;
  *position_ += piece.size();
  if (const std::uint64_t from = std::max(first, offset_); from < std::min(*position_, end)) {
    take_(piece.subspan(from - first, std::min(*position_, end) - from));
  }
  return *position_ <= end;  // An answer that is read to its end keeps its connection.
}

std::string version_in(const HttpAnswer& answer) {
  const std::string tag = answer.header("etag");
  return tag.empty() ? answer.header("last-modified") : version_of_tag(tag);
}

std::string environment_variable(const char* name) {
  return std::string(trim(variable_or_empty(name)));
}

}  // namespace stoker

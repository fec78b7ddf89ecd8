#include <pugixml.hpp>
#include <set>
#include <utility>

#include "io/stores/addresses.h"
#include "io/stores/curl/s3_request.h"
#include "io/stores/curl/transports.h"

namespace stoker {
namespace {

/// An answer, with its XML if it has any.
class S3Answer : public HttpAnswer {
 public:
  explicit S3Answer(HttpAnswer answer) : HttpAnswer(std::move(answer)) {
    is_xml_ = document_.load_buffer(body.data(), body.size(),
                                    pugi::parse_default | pugi::parse_ws_pcdata_single);
  }

  /// Empty unless it has that name.
  pugi::xml_node root(const char* name) const {
    return is_xml_ ? document_.child(name) : pugi::xml_node();
  }
  std::string error(const char* field) const { return root("Error").child_value(field); }
  /// A long operation says 200 before it knows.
  bool has_failed() const { return !is_success() || !root("Error").empty(); }
  bool lacks_object() const { return status == 404 && error("Code") != "NoSuchBucket"; }

 private:
  pugi::xml_document document_;
  bool is_xml_ = false;
};

S3Call call_about(const std::string& method, const std::string& uri) {
  const Address address = address_of(uri);
  if (address.host.empty()) {
    throw UsageError(uri, ": expected a bucket, as in s3://bucket/folder");
  }
  return {method, address.host, address.path};
}

S3Call on_condition(S3Call call, const PutCondition& condition) {
  if (condition.is_absent) {
    call.headers["if-none-match"] = "*";
  } else if (!condition.version.empty()) {
    call.headers["if-match"] = concat('"', condition.version, '"');
  }
  return call;
}

class S3Service {
 public:
  S3Answer ask(const Attempt& attempt, const S3Call& call, const std::vector<Bytes>& body = {},
               RangeReceiver* receiver = nullptr) {
    HttpRequest request = signed_request(settings_, call);
    request.body = body;
    if (receiver != nullptr) {
      receiver->prepare(request);
    }
    return S3Answer(client_.send(attempt, request));
  }

  void check(const Attempt& attempt, const S3Answer& answer) const {
    if (!answer.has_failed()) {
      return;
    }
    std::string region = answer.error("Region");
    region = region.empty() ? answer.header("x-amz-bucket-region") : region;
    if (answer.status == 301 || answer.status == 307 ||
        (answer.status == 400 && !region.empty() && region != settings_.region)) {
      throw_refusal(attempt.uri, answer.status, "WrongRegion", region);
    }
    const bool lacks_keys = answer.status == 403 && settings_.key.empty();
    throw_refusal(attempt.uri, answer.status, lacks_keys ? "Unsigned" : answer.error("Code"),
                  answer.error("Message"));
  }

  pugi::xml_node result(const Attempt& attempt, const S3Answer& answer, const char* name) const {
    check(attempt, answer);
    if (answer.root(name).empty()) {
      throw IoError(make_error_code(std::errc::protocol_error), attempt.uri, ": expected S3's ",
                    name, " from the server; check AWS_ENDPOINT_URL");
    }
    return answer.root(name);
  }

 private:
  S3Settings settings_ = S3Settings::from_environment();
  HttpClient client_{environment_variable("AWS_CA_BUNDLE")};
};

class S3Upload final : public Upload {
 public:
  S3Upload(S3Service& service, std::string id, std::size_t parts)
      : service_(service), id_(std::move(id)), tags_(parts) {}

  void send(const Attempt& attempt, std::size_t part, const std::vector<Bytes>& pieces) override {
    S3Call call = call_with_id("PUT", attempt);
    call.query["partNumber"] = concat(part + 1);
    const S3Answer answer = service_.ask(attempt, call, pieces);
    service_.check(attempt, answer);
    tags_[part] = answer.header("etag");
  }

  std::optional<std::string> finish(const Attempt& attempt,
                                    const PutCondition& condition) override {
    std::string parts = "<CompleteMultipartUpload>";
    for (std::size_t part = 0; part < tags_.size(); ++part) {
      parts += concat("<Part><PartNumber>", part + 1, "</PartNumber><ETag>", tags_[part],
                      "</ETag></Part>");
    }
    parts += "</CompleteMultipartUpload>";
    const S3Answer answer = service_.ask(
        attempt, on_condition(call_with_id("POST", attempt), condition), {bytes_of(parts)});
    if (answer.lacks_object() || answer.error("Code") == "PreconditionFailed") {
      return std::nullopt;
    }
    return version_of_tag(
        service_.result(attempt, answer, "CompleteMultipartUploadResult").child_value("ETag"));
  }

  void abandon(const Attempt& attempt) override {
    service_.ask(attempt, call_with_id("DELETE", attempt));
  }

 private:
  S3Call call_with_id(const std::string& method, const Attempt& attempt) const {
    S3Call call = call_about(method, attempt.uri);
    call.query["uploadId"] = id_;
    return call;
  }

  S3Service& service_;
  std::string id_;
  std::vector<std::string> tags_;
};

class S3Transport final : public Transport {
 public:
  std::optional<ObjectInfo> head(const Attempt& attempt) override {
    const S3Call call = call_about("HEAD", attempt.uri);
    if (call.key.empty()) {
      return std::nullopt;
    }
    const S3Answer answer = service_.ask(attempt, call);
    if (answer.is_success()) {
      note_bucket(call.bucket);
      return ObjectInfo{answer.object_size().value_or(0), version_in(answer)};
    }
    if (answer.status == 404 && knows_bucket(call.bucket)) {
      return std::nullopt;
    }
    // The answer to HEAD has no body, which would tell the cause.
    const S3Answer told =
        service_.ask(attempt, {"GET", call.bucket, call.key, {}, {{"range", "bytes=0-0"}}});
    if (answer.status == 404 && (told.lacks_object() || told.is_success() || told.status == 416)) {
      note_bucket(call.bucket);
      return std::nullopt;
    }
    service_.check(attempt, told);
    throw_refusal(attempt.uri, answer.status, "", "");
  }

  bool get(const Attempt& attempt, const std::string& version, std::uint64_t offset,
           std::uint64_t size, const std::function<void(Bytes)>& take) override {
    RangeReceiver receiver(version, offset, size, take);
    const S3Call call = on_condition(call_about("GET", attempt.uri), {.version = version});
    const S3Answer answer = service_.ask(attempt, call, {}, &receiver);
    if (receiver.is_stale(answer)) {
      return false;
    }
    service_.check(attempt, answer);
    return true;
  }

  std::optional<std::string> put(const Attempt& attempt, const std::vector<Bytes>& pieces,
                                 const PutCondition& condition) override {
    const S3Answer answer =
        service_.ask(attempt, on_condition(call_on_object("PUT", attempt), condition), pieces);
    if (answer.status == 412 || (answer.lacks_object() && !condition.version.empty())) {
      return std::nullopt;
    }
    service_.check(attempt, answer);
    return version_in(answer);
  }

  std::unique_ptr<Upload> start_upload(const Attempt& attempt, std::size_t parts) override {
    S3Call call = call_on_object("POST", attempt);
    call.query["uploads"] = "";
    const S3Answer answer = service_.ask(attempt, call);
    const pugi::xml_node result = service_.result(attempt, answer, "InitiateMultipartUploadResult");
    return std::make_unique<S3Upload>(service_, result.child_value("UploadId"), parts);
  }

  ListedPage list(const Attempt& attempt, const std::string& token) override {
    S3Call call = call_about("GET", attempt.uri);
    const std::string prefix = call.key.empty() ? "" : std::exchange(call.key, "") + "/";
    call.query = {{"list-type", "2"}, {"delimiter", "/"}, {"prefix", prefix}, {"max-keys", "1000"}};
    if (!token.empty()) {
      call.query["continuation-token"] = token;
    }
    const S3Answer answer = service_.ask(attempt, call);
    const pugi::xml_node result = service_.result(attempt, answer, "ListBucketResult");
    note_bucket(call.bucket);
    ListedPage page{.next = result.child_value("NextContinuationToken")};
    if (page.next.empty() && result.child("IsTruncated").text().as_bool()) {
      throw IoError(make_error_code(std::errc::protocol_error), attempt.uri,
                    ": the server cut the listing short, and lacks ListObjectsV2 to go on");
    }
    const auto add = [&](const std::string& key, bool is_folder, const ObjectInfo& info) {
      // Without a name it is the marker that a console makes for a folder.
      if (const std::size_t end = key.size() - (is_folder ? 1 : 0);
          key.starts_with(prefix) && !key.empty() && end > prefix.size()) {
        page.entries.push_back({key.substr(prefix.size(), end - prefix.size()), is_folder, info});
      }
    };
    for (const pugi::xml_node object : result.children("Contents")) {
      const std::string key = object.child_value("Key");
      add(key, key.ends_with('/'),
          {object.child("Size").text().as_ullong(), version_of_tag(object.child_value("ETag"))});
    }
    for (const pugi::xml_node folder : result.children("CommonPrefixes")) {
      add(folder.child_value("Prefix"), true, {});
    }
    return page;
  }

  void remove(const Attempt& attempt) override {
    const S3Answer answer = service_.ask(attempt, call_on_object("DELETE", attempt));
    if (!answer.lacks_object()) {
      service_.check(attempt, answer);
    }
  }

  bool copy(const Attempt& to, const std::string& from) override {
    const Address source = address_of(from);
    S3Call call = call_on_object("PUT", to);
    call.headers["x-amz-copy-source"] =
        percent_encoded(concat("/", source.host, "/", source.path), "/");
    const S3Answer answer = service_.ask(to, call);
    const std::string code = answer.error("Code");
    if (answer.status == 501 || code == "InvalidRequest" || code == "EntityTooLarge") {
      return false;  // As for an object of more than 5 GB.
    }
    service_.result(code == "NoSuchKey" ? Attempt{from} : to, answer, "CopyObjectResult");
    return true;
  }

 private:
  /// Without a key, the same request would make or remove the bucket.
  static S3Call call_on_object(const std::string& method, const Attempt& attempt) {
    S3Call call = call_about(method, attempt.uri);
    if (call.key.empty()) {
      throw IoError(make_error_code(std::errc::is_a_directory), attempt.uri, ": it is a bucket");
    }
    return call;
  }

  bool knows_bucket(const std::string& bucket) {
    const std::lock_guard lock(mutex_);
    return buckets_.contains(bucket);
  }

  void note_bucket(const std::string& bucket) {
    const std::lock_guard lock(mutex_);
    buckets_.insert(bucket);
  }

  S3Service service_;
  ForkSafeMutex mutex_;
  /// Those that are known to exist.
  std::set<std::string> buckets_;
};

}  // namespace

std::shared_ptr<Transport> s3_transport() { return std::make_shared<S3Transport>(); }

}  // namespace stoker

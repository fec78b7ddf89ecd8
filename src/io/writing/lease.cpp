#include "io/writing/lease.h"

#include <cerrno>
#include <cstdlib>
#include <map>
#include <random>

#include "base/encoding/checksum.h"
#include "base/encoding/text.h"
#include "base/environment.h"
#include "base/stopwatch.h"
#include "base/threads/fork.h"
#include "base/threads/host.h"
#include "io/file.h"

namespace stoker {
namespace {

using std::chrono::milliseconds;

constexpr int renewals_per_term = 5;
constexpr std::int64_t longest_term_milliseconds = 3'600'000;
constexpr std::size_t max_lease_size = 256;

std::int64_t term_milliseconds() {
  const std::string given = variable_or_empty("STOKER_LEASE_SECONDS");
  if (given.empty()) {
    return 15'000;
  }
  char* end = nullptr;
  const double term = 1000 * std::strtod(given.c_str(), &end);
  if (*end != '\0' || !(term >= 10 && term <= longest_term_milliseconds)) {
    throw UsageError("STOKER_LEASE_SECONDS: expected a number from 0.01 to 3600, got '",
                     printable(given), "'");
  }
  return static_cast<std::int64_t>(term);
}

void wait_milliseconds(std::int64_t count) {
  for (; count > 0; count -= poll_interval.count()) {
    check_interrupt();
    std::this_thread::sleep_for(std::min(milliseconds(count), poll_interval));
  }
}

struct Leases {
  struct Entry {
    std::weak_ptr<Lease> lease;
    ProcessMark process;
  };

  ForkSafeMutex mutex;
  /// By folder, with its slash. A folder comes before those above it.
  std::map<std::string, Entry, std::greater<>> by_folder;
};

Leases& leases() {
  static auto* const all = new Leases;
  return *all;
}

}  // namespace

std::optional<std::string> put_if(ObjectStore& store, const std::string& uri,
                                  const std::vector<Bytes>& pieces, const PutCondition& condition) {
  const bool has_condition = condition.is_absent || !condition.version.empty();
  try {
    return store.put(uri, pieces, condition);
  } catch (const IoError& error) {
    if (error.code() != std::errc::operation_not_supported || !has_condition) {
      throw;
    }
  }
  const std::optional<ObjectInfo> there = store.head(uri);
  const bool holds = condition.is_absent ? !there : there && there->version == condition.version;
  return holds ? store.put(uri, pieces, {}) : std::nullopt;
}

std::shared_ptr<Lease> Lease::try_take(std::shared_ptr<ObjectStore> store, std::string uri) {
  const std::string folder = uri.substr(0, uri.rfind('/') + 1);
  auto lease = std::make_shared<Lease>(std::move(store), std::move(uri));
  if (!lease->acquire()) {
    return nullptr;
  }
  lease->renewer_ = std::thread(&Lease::keep_renewing, lease.get());
  const Leases::Entry entry{lease, {}};
  const std::lock_guard lock(leases().mutex);
  std::erase_if(leases().by_folder, [](const auto& old) { return old.second.lease.expired(); });
  leases().by_folder.insert_or_assign(folder, entry);
  return lease;
}

std::shared_ptr<Lease> Lease::over(const std::string& file) {
  const std::lock_guard lock(leases().mutex);
  for (const auto& [folder, entry] : leases().by_folder) {
    if (file.starts_with(folder) && !entry.process.is_inherited() && !entry.lease.expired()) {
      return entry.lease.lock();
    }
  }
  return nullptr;
}

Lease::Lease(std::shared_ptr<ObjectStore> store, std::string uri)
    : store_(std::move(store)), uri_(std::move(uri)), milliseconds_(term_milliseconds()) {
  std::random_device random;
  signature_ = concat(milliseconds_, " ", to_hex(std::uint64_t{random()} << 32 | random()), " ");
}

Lease::~Lease() {
  {
    const std::lock_guard lock(mutex_);
    is_ending_ = true;
  }
  ending_.notify_all();
  if (renewer_.joinable()) {
    renewer_.join();
  }
  // Emptied and not removed, since a removal can have no condition. A store that is out of reach is
  // not waited for again: the lease runs out by itself.
  if (!has_renewal_failed_) {
    quietly([&] { replace(""); });
  }
}

void Lease::confirm() {
  if (!own_version()) {
    throw IoError(make_error_code(std::errc{ESTALE}), uri_,
                  ": another job has taken this folder over, or it was removed");
  }
}

// A version that was seen before the lease is confirmed is no later holder's. The condition fails
// for a write that an earlier holder had under way, and for a retry of one that did get through.
void Lease::put(const std::string& file, const std::vector<Bytes>& pieces) {
  constexpr int most_attempts = 5;
  for (int attempt = 0; attempt < most_attempts; ++attempt) {
    const std::optional<ObjectInfo> there = store_->head(file);
    confirm();
    if (put_if(*store_, file, pieces, {!there, there ? there->version : ""})) {
      return confirm();  // Or a later holder may have missed it.
    }
  }
  throw IoError(file, ": cannot write, since another program keeps changing this file");
}

Lease::Sighting Lease::look() const {
  constexpr int most_attempts = 20;
  for (int attempt = 1;; ++attempt) {
    Sighting seen{store_->head(uri_), {}};
    try {
      if (seen.info && seen.info->size > 0) {
        store_->get(uri_, seen.info->version, 0, std::min(seen.info->size, max_lease_size),
                    [&](Bytes piece) { seen.text += text_of(piece); });
      }
      return seen;
    } catch (const IoError& error) {
      const bool has_changed =
          error.code().value() == ESTALE || error.code() == std::errc::no_such_file_or_directory;
      if (!has_changed || attempt == most_attempts) {
        throw;
      }
    }
  }
}

bool Lease::acquire() {
  Sighting seen = look();
  has_taken_over_ = !seen.text.empty() && stands_still(seen);
  if (!seen.text.empty() && !has_taken_over_) {
    if (seen = look(); !seen.text.empty()) {
      return false;
    }
  }
  const Stopwatch writing;
  is_held_ = true;
  if (put_if(*store_, uri_, {bytes_of(next_text())},
             {!seen.info, seen.info ? seen.info->version : ""})) {
    // Where conditions are only checked beforehand, a rival's write may follow within that time.
    wait_milliseconds(std::min(static_cast<std::int64_t>(2000 * writing.seconds()) + 1,
                               milliseconds_ / renewals_per_term));
  }
  version_ = own_version().value_or("");
  return is_held_;
}

bool Lease::stands_still(const Sighting& first) const {
  const std::int64_t term = std::clamp<std::int64_t>(
      parse_integer(first.text.substr(0, first.text.find(' '))).value_or(milliseconds_), 0,
      longest_term_milliseconds);
  const Stopwatch watching;
  for (bool is_last = false; !is_last;) {
    wait_milliseconds(term / renewals_per_term / 6 + 1);
    is_last = 1000 * watching.seconds() >= static_cast<double>(term);
    if (look().text != first.text) {
      return false;
    }
  }
  return true;
}

// No text comes twice, because a version may be a checksum. All have one size, for the stores that
// have no versions to read by.
std::string Lease::next_text() { return concat(signature_, to_hex(++renewals_), "\n"); }

std::optional<std::string> Lease::own_version() {
  if (!is_held_) {
    return std::nullopt;
  }
  if (const std::optional<ObjectInfo> info = store_->head(uri_); info && !info->version.empty()) {
    const std::lock_guard lock(mutex_);
    if (info->version == version_) {
      return version_;
    }
  }
  // A renewal may be under way, or its reply may have been lost.
  const Sighting seen = look();
  if (!seen.info || !seen.text.starts_with(signature_)) {
    is_held_ = false;
    return std::nullopt;
  }
  return seen.info->version;
}

void Lease::replace(const std::string& text) {
  std::optional<std::string> version = version_.empty() ? own_version() : version_;
  for (int attempt = 0; attempt < 2 && is_held_ && version; ++attempt) {
    if (const auto next = put_if(*store_, uri_, {bytes_of(text)}, {false, *version})) {
      const std::lock_guard lock(mutex_);
      version_ = *next;
      return;
    }
    version = own_version();
  }
}

// A renewal that fails ends nothing: the lease is lost only once another job has taken it.
void Lease::keep_renewing() {
  std::unique_lock lock(mutex_);
  while (is_held_ && !ending_.wait_for(lock, milliseconds(milliseconds_ / renewals_per_term),
                                       [&] { return is_ending_; })) {
    lock.unlock();
    has_renewal_failed_ = true;
    quietly([&] {
      replace(next_text());
      has_renewal_failed_ = false;
    });
    lock.lock();
  }
}

}  // namespace stoker

#include "io/stores/retries.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <random>
#include <thread>

#include "base/encoding/text.h"
#include "base/environment.h"
#include "base/stopwatch.h"
#include "base/threads/host.h"
#include "stoker/base/warning.h"

namespace stoker {
namespace {

constexpr double first_pause_seconds = 0.05;
constexpr double longest_pause_seconds = 10;
/// For a host that has never answered, and may well be the wrong one.
constexpr double first_contact_seconds = 2;
constexpr double seconds_before_warning = 30;

double seconds_from_environment(const char* name, double otherwise) {
  const std::string text = variable_or_empty(name);
  if (text.empty()) {
    return otherwise;
  }
  double seconds = 0;
  const char* const end = text.data() + text.size();
  if (std::from_chars(text.data(), end, seconds).ptr != end || !(seconds > 0 && seconds < 1e7)) {
    throw UsageError(name, ": expected a positive number of seconds, got '", text, "'");
  }
  return seconds;
}

/// Without an alias's mark, since all the signed addresses of a host are equally right.
std::string host_part(const std::string& uri) {
  return uri.substr(0, uri.find_first_of("/~", uri.find("://") + 3));
}

/// At random, so that the threads and ranks which failed together do not return together.
double pause_after(int failures, const PassingFailure& failure) {
  std::random_device device;
  const double longest =
      std::min(longest_pause_seconds, first_pause_seconds * std::pow(2, failures - 1));
  return std::max(std::min(failure.wait_seconds(), 60.0),
                  std::uniform_real_distribution(longest / 2, longest)(device));
}

void pause_for(double seconds, const std::atomic<bool>* is_unwanted) {
  for (const Stopwatch waiting; waiting.seconds() < seconds;) {
    const std::chrono::duration<double> left(seconds - waiting.seconds());
    std::this_thread::sleep_for(std::min<std::chrono::duration<double>>(left, poll_interval));
    check_interrupt();
    if (is_unwanted != nullptr && *is_unwanted) {
      throw Interrupted();
    }
  }
}

}  // namespace

Retries::Retries()
    : stall_seconds_(seconds_from_environment("STOKER_STALL_SECONDS", 8)),
      retry_seconds_(seconds_from_environment("STOKER_RETRY_SECONDS", 300)) {}

void Retries::run(const std::string& uri, const std::function<void(const Attempt&)>& action,
                  Watch watch) {
  Attempt attempt = first_attempt(uri);
  Stopwatch failing;
  for (int failures = 1;; ++failures) {
    const std::uint64_t before = watch.progress == nullptr ? 0 : *watch.progress;
    try {
      action(attempt);
      return note_answer(uri);
    } catch (const PassingFailure& failure) {
      const bool has_progressed = watch.progress != nullptr && *watch.progress > before;
      if (has_progressed || failure.kind() == PassingFailure::Kind::busy) {
        note_answer(uri);
      }
      failures = has_progressed ? 1 : failures;
      if (failures == 1 && failure.kind() != PassingFailure::Kind::unreachable) {
        failing = {};  // The attempt may have gone well for a long time.
      }
      if (!has_progressed && failure.kind() == PassingFailure::Kind::stalled) {
        // The server may just be slow, and must get the time to answer in the end.
        attempt.stall_seconds = std::min(2 * attempt.stall_seconds, 16 * stall_seconds_);
      }
      give_up_if_due(uri, failure, failures, failing.seconds());
      pause_for(std::min(pause_after(failures, failure), retry_seconds_), watch.is_unwanted);
    }
  }
}

void Retries::give_up_if_due(const std::string& uri, const PassingFailure& failure, int failures,
                             double seconds) {
  // One that takes connections is more likely to be right.
  const bool has_had_its_chance =
      failures >= (failure.kind() == PassingFailure::Kind::unreachable ? 1 : 3);
  const bool seems_wrong =
      seconds >= first_contact_seconds && has_had_its_chance && !has_answered(uri);
  if (seems_wrong || seconds >= retry_seconds_) {
    throw IoError(make_error_code(std::errc::host_unreachable), uri, ": gave up after ", failures,
                  failures == 1 ? " attempt in " : " attempts in ", format_fixed(seconds, 0), " s",
                  seems_wrong ? " without any answer; check the address or endpoint" : "", " (",
                  failure.what(), ")");
  }
  if (seconds >= seconds_before_warning && !has_warned_.exchange(true)) {
    warn(concat(uri, ": requests keep failing (", failure.what(), "); trying for up to ",
                format_fixed(retry_seconds_, 0), " s"));
  }
}

bool Retries::has_answered(const std::string& uri) {
  const std::lock_guard lock(mutex_);
  return answered_.contains(host_part(uri));
}

void Retries::note_answer(const std::string& uri) {
  const std::lock_guard lock(mutex_);
  answered_.insert(host_part(uri));
}

}  // namespace stoker

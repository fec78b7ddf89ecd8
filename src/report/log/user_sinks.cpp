#include "report/log/user_sinks.h"

#include <algorithm>

#include "stoker/base/error.h"
#include "stoker/base/warning.h"

namespace stoker::reporting {

UserSinks::UserSinks(std::vector<std::shared_ptr<Sink>> sinks) : sinks_(std::move(sinks)) {
  if (std::ranges::count(sinks_, nullptr) > 0) {
    throw UsageError("a sink is null");
  }
}

UserSinks::~UserSinks() {
  try {
    if (needs_flush_) {
      flush();
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch)
    // Only an interrupt gets here, and the run that it would end is over.
  }
}

void UserSinks::start(std::int64_t step) {
  needs_flush_ = true;
  call_each("start", [&](Sink& sink) { sink.start(step); });
}

void UserSinks::write(const LogRecord& record) {
  needs_flush_ = true;
  call_each("write", [&](Sink& sink) { sink.write(record); });
}

void UserSinks::flush() {
  needs_flush_ = false;
  call_each("flush", [](Sink& sink) { sink.flush(); });
}

void UserSinks::call_each(std::string_view method, const std::function<void(Sink&)>& call) {
  for (std::size_t index = 0; index < sinks_.size(); ++index) {
    try {
      call(*sinks_[index]);
    } catch (const std::exception& error) {
      if (warned_.emplace(index, method).second) {
        warn(
            concat("sink ", index, " failed in `", method,
                   "`; the run goes on, and further failures there are not shown: ", error.what()));
      }
    }
  }
}

}  // namespace stoker::reporting

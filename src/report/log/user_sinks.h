#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "stoker/report/sink.h"

namespace stoker::reporting {

/// Calls users' sinks in turn, and keeps their errors from the run. A sink that fails is called
/// again next time, since a tracker's trouble often passes, but it is warned of only once.
class UserSinks final : public Sink {
 public:
  explicit UserSinks(std::vector<std::shared_ptr<Sink>> sinks);
  UserSinks(const UserSinks&) = delete;
  UserSinks& operator=(const UserSinks&) = delete;
  ~UserSinks() override;

  void start(std::int64_t step) override;
  void write(const LogRecord& record) override;
  void flush() override;

 private:
  void call_each(std::string_view method, const std::function<void(Sink&)>& call);

  std::vector<std::shared_ptr<Sink>> sinks_;
  std::set<std::pair<std::size_t, std::string_view>> warned_;
  bool needs_flush_ = false;
};

}  // namespace stoker::reporting

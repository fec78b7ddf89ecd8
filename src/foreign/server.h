#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "foreign/call.h"
#include "foreign/channel.h"

namespace stoker::foreign {

/// A worker process's side of a WorkerPool. From its construction on, the process is killed shortly
/// after the pool or its process is gone, even in the middle of a call.
class Server {
 public:
  /// `descriptors` are those on the worker's command line; see Launch.
  explicit Server(const std::vector<int>& descriptors);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  /// Waits for a call, or returns nothing if there will be no more.
  std::optional<Call> receive();
  /// The same call, as it came.
  Call receive_again();
  /// If that call needs a newer setup than the worker has read, its file, and otherwise null.
  std::unique_ptr<PrivateDescriptor> take_setup() { return std::move(setup_); }
  /// One of these answers it.
  void reply(const Sample& result);
  void reply(const Failure& failure);

 private:
  std::deque<Channel> channels_;
  std::size_t current_ = 0;
  std::int64_t setup_number_ = 0;
  std::unique_ptr<PrivateDescriptor> setup_;
};

}  // namespace stoker::foreign

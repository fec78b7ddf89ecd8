#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "foreign/call.h"
#include "foreign/channel.h"
#include "foreign/child_process.h"

namespace stoker::foreign {

/// How to start a worker. Its arguments are followed by the descriptors to give to a Server.
struct Launch {
  std::vector<std::string> command;
  std::vector<std::string> environment;
  /// A file that tells it what its functions are.
  std::shared_ptr<const PrivateDescriptor> setup;
  /// Of that file's contents.
  std::uint64_t setup_hash = 0;
};

/// Worker processes that carry out calls. If one dies, this and all later calls fail. Thread-safe.
class WorkerPool {
 public:
  /// With two, a worker finds its next call waiting when it finishes one.
  static constexpr int channels_per_worker = 2;

  WorkerPool(int processes, const Launch& launch);
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;
  ~WorkerPool() { end(); }

  Sample run(const Call& call, Context& context);
  bool has_failed();
  std::uint64_t setup_hash();
  /// Each worker reads the new file before its next call, which is far quicker than a new start.
  void change_setup(const Launch& launch);
  /// Ends the workers, within a moment even if they are busy.
  void end();

 private:
  struct Worker;

  struct Line {
    std::unique_ptr<Channel> channel;
    Worker* worker = nullptr;
    bool in_use = false;
    /// Stays true if the caller stops waiting, and the next must then let that result pass.
    bool owes_result = false;
    /// Of the last setup that was sent over it.
    std::int64_t setup_number = 0;
  };

  struct Setup {
    std::shared_ptr<const PrivateDescriptor> file;
    std::uint64_t hash = 0;
    std::int64_t number = 0;
  };

  struct Worker {
    std::unique_ptr<ChildProcess> process;
    int calls = 0;
  };

  void add_worker(const Launch& launch);
  Line& take_line(const Context& context);
  void give_back(Line& line);
  void await_result(Line& line, const Context& context);
  [[noreturn]] void fail(Worker& worker);

  std::mutex mutex_;
  std::condition_variable line_free_;
  std::deque<Worker> workers_;
  std::deque<Line> lines_;
  Setup setup_;
  std::string failure_;
};

}  // namespace stoker::foreign

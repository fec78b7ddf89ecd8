#include "foreign/worker_pool.h"

#include <sys/mman.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "base/threads/host.h"
#include "data/failure.h"
#include "foreign/message.h"
#include "stoker/base/error.h"

namespace stoker::foreign {
namespace {

/// How long a worker has to end by itself.
constexpr std::chrono::milliseconds grace{200};

}  // namespace

WorkerPool::WorkerPool(int processes, const Launch& launch)
    : setup_{launch.setup, launch.setup_hash, 1} {
  for (int number = 0; number < processes; ++number) {
    add_worker(launch);
  }
}

void WorkerPool::add_worker(const Launch& launch) {
  Worker& worker = workers_.emplace_back();
  std::deque<PrivateDescriptor> far_ends;
  std::vector<int> descriptors;
  for (int number = 0; number < channels_per_worker; ++number) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
      throw IoError(std::error_code(errno, std::generic_category()),
                    "cannot connect to a worker process");
    }
    descriptors.push_back(far_ends.emplace_back(ends[1]).get());
    const timeval timeout{0, std::chrono::microseconds(poll_interval).count()};
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
    lines_.push_back(
        {std::make_unique<Channel>(ends[0], memfd_create("stoker", MFD_CLOEXEC)), &worker});
    descriptors.push_back(lines_.back().channel->memory());
  }
  std::vector<std::string> command = launch.command;
  for (const int descriptor : descriptors) {
    command.push_back(std::to_string(descriptor));
  }
  worker.process = std::make_unique<ChildProcess>(command, launch.environment, descriptors);
}

std::uint64_t WorkerPool::setup_hash() {
  const std::lock_guard lock(mutex_);
  return setup_.hash;
}

void WorkerPool::change_setup(const Launch& launch) {
  const std::lock_guard lock(mutex_);
  setup_ = {launch.setup, launch.setup_hash, setup_.number + 1};
}

Sample WorkerPool::run(const Call& call, Context& context) {
  const auto release = [this](Line* line) { give_back(*line); };
  const std::unique_ptr<Line, decltype(release)> line(&take_line(context), release);
  await_result(*line, context);
  std::unique_lock lock(mutex_);
  const Setup setup = setup_;
  lock.unlock();
  write_call(*line->channel, call, setup.number);
  if (!line->channel->send(line->setup_number == setup.number ? nullptr : setup.file.get())) {
    fail(*line->worker);
  }
  line->setup_number = setup.number;
  line->owes_result = true;
  await_result(*line, context);
  return read_result(line->channel->message(), context);
}

WorkerPool::Line& WorkerPool::take_line(const Context& context) {
  while (true) {
    check_wanted(context);
    std::unique_lock lock(mutex_);
    if (!failure_.empty()) {
      throw WorkerError(failure_);
    }
    Line* best = nullptr;
    for (Line& line : lines_) {
      if (!line.in_use && (best == nullptr || line.worker->calls < best->worker->calls)) {
        best = &line;
      }
    }
    if (best != nullptr) {
      best->in_use = true;
      ++best->worker->calls;
      return *best;
    }
    line_free_.wait_for(lock, poll_interval);
  }
}

void WorkerPool::give_back(Line& line) {
  {
    const std::lock_guard lock(mutex_);
    line.in_use = false;
    --line.worker->calls;
  }
  line_free_.notify_one();
}

void WorkerPool::await_result(Line& line, const Context& context) {
  while (line.owes_result) {
    const Channel::Arrival arrival = line.channel->receive();
    if (arrival == Channel::Arrival::message) {
      line.owes_result = false;
      return;
    }
    std::unique_lock lock(mutex_);
    if (!failure_.empty()) {
      throw WorkerError(failure_);
    }
    const bool is_gone = arrival == Channel::Arrival::closed || line.worker->process->has_ended();
    lock.unlock();
    if (is_gone) {
      fail(*line.worker);
    }
    check_wanted(context);
  }
}

void WorkerPool::fail(Worker& worker) {
  const std::lock_guard lock(mutex_);
  if (failure_.empty()) {
    worker.process->end(std::chrono::steady_clock::now() + grace);
    failure_ = "the worker " + worker.process->fate();
  }
  throw WorkerError(failure_);
}

bool WorkerPool::has_failed() {
  const std::lock_guard lock(mutex_);
  return !failure_.empty();
}

void WorkerPool::end() {
  const std::lock_guard lock(mutex_);
  failure_ = failure_.empty() ? "the worker processes have ended" : failure_;
  for (const Line& line : lines_) {
    shutdown(line.channel->socket(), SHUT_RDWR);
  }
  const auto deadline = std::chrono::steady_clock::now() + grace;
  for (const Worker& worker : workers_) {
    worker.process->end(deadline);
  }
}

}  // namespace stoker::foreign

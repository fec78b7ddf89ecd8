#include "io/descriptor_copies.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <memory>
#include <string>

#include "base/threads/thread_pool.h"

namespace stoker {
namespace {

constexpr int reads_before_copying = 1000;
constexpr int not_tried = -2;
constexpr int no_copy = -1;

std::atomic<rlim_t> open_copies = 0;

/// Not `dup`, whose result shares the count, and not by name, which may be another file's by now.
int open_copy(int original) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const std::string link = "/proc/self/fd/" + std::to_string(original);
  const int copy = ++open_copies <= limit.rlim_cur / 8
                       ? ::open(link.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)
                       : no_copy;
  if (copy == no_copy) {
    --open_copies;
  }
  return copy;
}

void close_copy(int copy) {
  if (copy >= 0) {
    ::close(copy);
    --open_copies;
  }
}

}  // namespace

struct DescriptorCopies::Table {
  Table() {
    for (std::atomic<int>& copy : by_worker) {
      copy = not_tried;
    }
  }
  ~Table() {
    for (const std::atomic<int>& copy : by_worker) {
      close_copy(copy);
    }
  }

  std::array<std::atomic<int>, 256> by_worker;
};

DescriptorCopies::~DescriptorCopies() { delete table_.load(); }

int DescriptorCopies::choose(int original) {
  const int worker = ThreadPool::worker_number();
  if (worker == 0) {
    return original;
  }
  if (shared_reads_ < reads_before_copying) {
    ++shared_reads_;
    return original;
  }
  auto& copies = table().by_worker;
  std::atomic<int>& entry = copies[worker % copies.size()];
  if (int expected = not_tried; entry == expected) {
    // Another pool's worker of the same number may be quicker.
    if (const int copy = open_copy(original); !entry.compare_exchange_strong(expected, copy)) {
      close_copy(copy);
    }
  }
  const int copy = entry;
  return copy == no_copy ? original : copy;
}

DescriptorCopies::Table& DescriptorCopies::table() {
  Table* existing = table_;
  if (existing != nullptr) {
    return *existing;
  }
  auto made = std::make_unique<Table>();
  return table_.compare_exchange_strong(existing, made.get()) ? *made.release() : *existing;
}

}  // namespace stoker

#include "base/threads/fork.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <set>

#include "stoker/base/error.h"

namespace stoker {
namespace {

struct Registry {
  std::atomic<int> generation = 0;
  std::mutex guard;
  std::set<std::mutex*> mutexes;
  std::set<int> descriptors;
};

Registry& registry();

void before_fork() {
  registry().guard.lock();
  for (std::mutex* mutex : registry().mutexes) {
    mutex->lock();
  }
}

void after_fork() {
  for (std::mutex* mutex : registry().mutexes) {
    mutex->unlock();
  }
  registry().guard.unlock();
}

void after_fork_in_child() {
  ++registry().generation;
  for (const int descriptor : registry().descriptors) {
    ::close(descriptor);
  }
  registry().descriptors.clear();
  after_fork();
}

Registry& registry() {
  // Never destroyed, because static objects may use it until the very end.
  static Registry* const instance = [] {
    auto* made = new Registry;
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
    return made;
  }();
  return *instance;
}

}  // namespace

ProcessMark::ProcessMark() : generation_(registry().generation) {}

bool ProcessMark::is_inherited() const { return generation_ != registry().generation; }

ForkSafeMutex::ForkSafeMutex() {
  const std::lock_guard lock(registry().guard);
  registry().mutexes.insert(this);
}

ForkSafeMutex::~ForkSafeMutex() {
  const std::lock_guard lock(registry().guard);
  registry().mutexes.erase(this);
}

PrivateDescriptor::PrivateDescriptor(int descriptor) : descriptor_(descriptor) {
  if (descriptor < 0) {
    throw IoError(std::error_code(errno, std::generic_category()), "cannot open another file");
  }
  const std::lock_guard lock(registry().guard);
  registry().descriptors.insert(descriptor);
}

PrivateDescriptor::~PrivateDescriptor() {
  if (!mark_.is_inherited()) {
    const std::lock_guard lock(registry().guard);
    registry().descriptors.erase(descriptor_);
    ::close(descriptor_);
  }
}

}  // namespace stoker

// A library for LD_PRELOAD that adds up the time for which each mutex is held. The main thread is
// left out, since all its time counts as serial already.
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <chrono>
#include <cstdint>
#include <numeric>

namespace {

// By address. Mutexes that share an entry only make the result worse.
std::array<std::atomic<std::int64_t>, 4093> nanoseconds_held;
std::atomic<std::int64_t> times_taken = 0;
thread_local const bool is_main_thread = gettid() == getpid();
thread_local std::size_t locks_held = 0;
thread_local std::array<std::int64_t, 64> held_since;

// With more threads than cores, a holder is now and then pushed aside for many milliseconds.
constexpr std::int64_t longest_hold = 100'000;

std::int64_t nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

int note_taken(int result) {
  if (!is_main_thread && locks_held < held_since.size()) {
    ++times_taken;
    held_since[locks_held++] = nanoseconds();
  }
  return result;
}

void note_released(const pthread_mutex_t* mutex) {
  if (locks_held > 0) {
    const std::int64_t held = std::min(nanoseconds() - held_since[--locks_held], longest_hold);
    nanoseconds_held[std::bit_cast<std::uintptr_t>(mutex) % nanoseconds_held.size()] += held;
  }
}

/// The C library's function of this name. Those of conditions have an older version too.
template <typename Function>
Function* original(Function* /*ours*/, const char* name) {
  void* newer = dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2");
  return reinterpret_cast<Function*>(newer != nullptr ? newer : dlsym(RTLD_NEXT, name));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

void reset_locks() {
  std::fill(nanoseconds_held.begin(), nanoseconds_held.end(), 0);
  times_taken = 0;
}
std::int64_t lock_nanoseconds() {
  return std::accumulate(nanoseconds_held.begin(), nanoseconds_held.end(), std::int64_t{0});
}
std::int64_t busiest_lock_nanoseconds() {
  return *std::max_element(nanoseconds_held.begin(), nanoseconds_held.end());
}
std::int64_t lock_count() { return times_taken; }

int pthread_mutex_lock(pthread_mutex_t* mutex) {
  static const auto call = original(pthread_mutex_lock, "pthread_mutex_lock");
  return note_taken(call(mutex));
}

int pthread_mutex_unlock(pthread_mutex_t* mutex) {
  static const auto call = original(pthread_mutex_unlock, "pthread_mutex_unlock");
  note_released(mutex);
  return call(mutex);
}

int pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex) {
  static const auto call = original(pthread_cond_wait, "pthread_cond_wait");
  note_released(mutex);
  return note_taken(call(condition, mutex));
}

int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex, const timespec* end) {
  static const auto call = original(pthread_cond_timedwait, "pthread_cond_timedwait");
  note_released(mutex);
  return note_taken(call(condition, mutex, end));
}

int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock,
                           const timespec* end) {
  static const auto call = original(pthread_cond_clockwait, "pthread_cond_clockwait");
  note_released(mutex);
  return note_taken(call(condition, mutex, clock, end));
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

#pragma once

#include <mutex>

/// A forked child has the parent's objects and descriptors, but only one of its threads. These
/// types keep it from waiting for the others, and from holding on to what is the parent's.
namespace stoker {

/// Remembers which process an object was made in.
class ProcessMark {
 public:
  ProcessMark();
  /// Whether this is a copy in a forked child.
  bool is_inherited() const;

 private:
  int generation_;
};

/// A mutex that is never held across a fork, since `fork` waits for it. Hold it briefly, and
/// meanwhile take no other lock and make or destroy nothing from this header.
class ForkSafeMutex : public std::mutex {
 public:
  ForkSafeMutex();
  ForkSafeMutex(const ForkSafeMutex&) = delete;
  ForkSafeMutex& operator=(const ForkSafeMutex&) = delete;
  ~ForkSafeMutex();
};

/// Owns a file descriptor that is closed in forked children. A child would otherwise keep a lock
/// or a connection alive after the death of its parent.
class PrivateDescriptor {
 public:
  /// Throws IoError, with errno, if `descriptor` is negative.
  explicit PrivateDescriptor(int descriptor);
  PrivateDescriptor(const PrivateDescriptor&) = delete;
  PrivateDescriptor& operator=(const PrivateDescriptor&) = delete;
  ~PrivateDescriptor();

  /// -1 in a forked child.
  int get() const { return mark_.is_inherited() ? -1 : descriptor_; }

 private:
  int descriptor_;
  ProcessMark mark_;
};

}  // namespace stoker

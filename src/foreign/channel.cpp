#include "foreign/channel.h"

#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>

#include "stoker/base/error.h"

namespace stoker::foreign {
namespace {

constexpr std::size_t least_size = std::size_t{1} << 20;

[[noreturn]] void fail(std::size_t size) {
  throw IoError(std::error_code(errno, std::generic_category()), "cannot share ", size,
                " bytes with a worker process");
}

}  // namespace

Channel::~Channel() {
  if (!mapping_.empty() && memory() >= 0) {
    munmap(mapping_.data(), mapping_.size());
  }
}

void Channel::map(std::size_t size) {
  if (size <= mapping_.size()) {
    return;
  }
  size = std::bit_ceil(std::max(size, least_size));  // Pages cost nothing until they are touched.
  struct stat status {};
  if (fstat(memory(), &status) != 0 || (static_cast<std::size_t>(status.st_size) < size &&
                                        ftruncate(memory(), static_cast<off_t>(size)) != 0)) {
    fail(size);
  }
  void* address = mapping_.empty()
                      ? mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, memory(), 0)
                      : mremap(mapping_.data(), mapping_.size(), size, MREMAP_MAYMOVE);
  if (address == MAP_FAILED) {  // NOLINT(performance-no-int-to-ptr)
    fail(size);
  }
  madvise(address, size, MADV_DONTFORK);
  mapping_ = {static_cast<std::uint8_t*>(address), size};
}

void Channel::append(Bytes bytes) {
  map(length_ + bytes.size());
  std::copy(bytes.begin(), bytes.end(), mapping_.data() + length_);
  length_ += bytes.size();
}

bool Channel::send() {
  ssize_t sent = 0;
  do {
    sent = ::send(socket(), &length_, sizeof(length_), MSG_NOSIGNAL);
  } while (sent < 0 && errno == EINTR);
  return sent == sizeof(length_);
}

Channel::Arrival Channel::receive() {
  const ssize_t received = ::recv(socket(), &length_, sizeof(length_), 0);
  if (received < 0 && (errno == EAGAIN || errno == EINTR)) {
    return Arrival::nothing_yet;
  }
  if (received != sizeof(length_)) {
    return Arrival::closed;
  }
  map(length_);
  return Arrival::message;
}

}  // namespace stoker::foreign

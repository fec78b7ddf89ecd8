#include "foreign/channel.h"

#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstring>

#include "stoker/base/error.h"

namespace stoker::foreign {
namespace {

constexpr std::size_t least_size = std::size_t{1} << 20;

[[noreturn]] void fail(std::size_t size) {
  throw IoError(std::error_code(errno, std::generic_category()), "cannot share ", size,
                " bytes with a worker process");
}

/// What goes through the socket: a message's length, with room for one descriptor.
struct Envelope {
  explicit Envelope(std::uint64_t& length) : contents{&length, sizeof(length)} {
    header.msg_iov = &contents;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }
  Envelope(const Envelope&) = delete;
  Envelope& operator=(const Envelope&) = delete;

  iovec contents;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{};
};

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

bool Channel::send(const PrivateDescriptor* file) {
  Envelope envelope(length_);
  if (file == nullptr) {
    envelope.header.msg_controllen = 0;
  } else {
    cmsghdr* attached = CMSG_FIRSTHDR(&envelope.header);
    attached->cmsg_len = CMSG_LEN(sizeof(int));
    attached->cmsg_level = SOL_SOCKET;
    attached->cmsg_type = SCM_RIGHTS;
    const int descriptor = file->get();
    std::memcpy(CMSG_DATA(attached), &descriptor, sizeof(descriptor));
  }
  return TEMP_FAILURE_RETRY(::sendmsg(socket(), &envelope.header, MSG_NOSIGNAL)) == sizeof(length_);
}

Channel::Arrival Channel::receive() {
  Envelope envelope(length_);
  const ssize_t received = ::recvmsg(socket(), &envelope.header, MSG_CMSG_CLOEXEC);
  if (received < 0 && (errno == EAGAIN || errno == EINTR)) {
    return Arrival::nothing_yet;
  }
  if (received != sizeof(length_)) {
    return Arrival::closed;
  }
  if (const cmsghdr* attached = CMSG_FIRSTHDR(&envelope.header)) {
    file_ = std::make_unique<PrivateDescriptor>(load<int>(CMSG_DATA(attached)));
  }
  map(length_);
  return Arrival::message;
}

}  // namespace stoker::foreign

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "base/encoding/bytes.h"
#include "base/threads/fork.h"

namespace stoker::foreign {

/// One end of a connection between two processes that take turns to send. A message lies in memory
/// that both map, and only its length goes through a socket. The memory has no name, so it is gone
/// with its last user however that ends, and the size of /dev/shm does not limit it.
class Channel {
 public:
  /// Takes over a connected socket, and the descriptor of the memory.
  Channel(int socket, int memory) : socket_(socket), memory_(memory) {}
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  int socket() const { return socket_.get(); }
  int memory() const { return memory_.get(); }

  /// Adds to the next message. This overwrites the last one received.
  void append(Bytes bytes);
  /// Forgets what was appended.
  void clear() { length_ = 0; }
  /// Returns false if the other end is gone. That end gets a descriptor of `file`, if there is one.
  bool send(const PrivateDescriptor* file = nullptr);

  enum class Arrival : std::uint8_t { message, nothing_yet, closed };
  /// Waits for a message, for as long as the socket's timeout allows.
  Arrival receive();
  Bytes message() const { return mapping_.first(length_); }
  /// The file that came with the message, or null.
  std::unique_ptr<PrivateDescriptor> take_file() { return std::move(file_); }

 private:
  void map(std::size_t size);

  PrivateDescriptor socket_;
  PrivateDescriptor memory_;
  std::span<std::uint8_t> mapping_;
  std::uint64_t length_ = 0;
  std::unique_ptr<PrivateDescriptor> file_;
};

}  // namespace stoker::foreign

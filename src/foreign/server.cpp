#include "foreign/server.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <thread>

#include "base/lists.h"
#include "foreign/message.h"

namespace stoker::foreign {
namespace {

void end_with_connection(int socket) {
  pollfd watched{socket, POLLRDHUP, 0};
  while (poll(&watched, 1, -1) <= 0) {
  }
  std::this_thread::sleep_for(std::chrono::milliseconds(100));  // An idle worker ends by itself.
  kill(getpid(), SIGKILL);
}

}  // namespace

Server::Server(const std::vector<int>& descriptors) {
  for (const int descriptor : descriptors) {
    fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  }
  for (std::size_t index = 0; index + 1 < descriptors.size(); index += 2) {
    channels_.emplace_back(descriptors[index], descriptors[index + 1]);
  }
  std::thread(end_with_connection, channels_.at(0).socket()).detach();
}

std::optional<Call> Server::receive() {
  std::vector<pollfd> watched = list_of(channels_, [](const Channel& channel) {
    return pollfd{channel.socket(), POLLIN, 0};
  });
  for (auto arrival = Channel::Arrival::nothing_yet; arrival != Channel::Arrival::message;) {
    if (poll(watched.data(), watched.size(), -1) <= 0) {
      continue;
    }
    // The channels take turns, starting after the last one served.
    do {
      current_ = (current_ + 1) % watched.size();
    } while (watched[current_].revents == 0);
    arrival = channels_[current_].receive();
    if (arrival == Channel::Arrival::closed) {
      return std::nullopt;
    }
  }
  auto [call, setup_number] = read_call(channels_[current_].message());
  // A setup comes over each of the channels.
  if (auto file = channels_[current_].take_file(); setup_number > setup_number_) {
    setup_number_ = setup_number;
    setup_ = std::move(file);
  }
  return std::move(call);
}

Call Server::receive_again() { return read_call(channels_[current_].message()).first; }

// If sending fails, the next `receive` finds the connection closed.

void Server::reply(const Sample& result) {
  write_result(channels_[current_], result);
  channels_[current_].send();
}

void Server::reply(const Failure& failure) {
  write_failure(channels_[current_], failure);
  channels_[current_].send();
}

}  // namespace stoker::foreign

#include "support/thread_group.h"

#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "base/values/elements.h"
#include "support/support.h"

namespace stoker {
namespace {

struct Post {
  struct Letter {
    int sender;
    int receiver;
    bool is_collective;
    Array array;
  };

  std::mutex mutex;
  std::condition_variable changed;
  std::list<Letter> letters;
  std::vector<bool> has_ended;
};

class ThreadGroup final : public Group {
 public:
  ThreadGroup(Post& post, int rank, int size) : post_(post), rank_(rank), size_(size) {}

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  void all_reduce(const Array& array) override {
    const std::vector<Array> all = exchange(array);
    with_element_type(array.dtype(), [&]<typename T>(T zero) {
      const std::span<T> sums = array.values<T>();
      std::ranges::fill(sums, zero);
      for (const Array& one : all) {
        std::ranges::transform(sums, one.values<T>(), sums.begin(), std::plus<T>());
      }
    });
  }
  void broadcast(const Array& array, int root) override {
    std::ranges::copy(exchange(array)[root].bytes(), array.data());
  }
  void send(const Array& bytes, int receiver) override { put({rank_, receiver, false, bytes}); }
  Message receive(std::optional<int> sender) override { return take(sender, false); }

 private:
  std::vector<Array> exchange(const Array& array) {
    std::vector<Array> all(size_);
    for (int other = 0; other < size_; ++other) {
      put({rank_, other, true, array});
    }
    for (int other = 0; other < size_; ++other) {
      all[other] = take(other, true).bytes;
      if (all[other].type() != array.type()) {
        throw GroupError("the ranks are in different collectives");
      }
    }
    return all;
  }

  void put(Post::Letter letter) {
    letter.array = letter.array.copy();
    const std::lock_guard lock(post_.mutex);
    post_.letters.push_back(std::move(letter));
    post_.changed.notify_all();
  }

  Message take(std::optional<int> sender, bool is_collective) {
    std::unique_lock lock(post_.mutex);
    while (true) {
      const auto found = std::ranges::find_if(post_.letters, [&](const Post::Letter& letter) {
        return letter.receiver == rank_ && letter.is_collective == is_collective &&
               letter.sender == sender.value_or(letter.sender);
      });
      if (found != post_.letters.end()) {
        Message message{found->sender, found->array};
        post_.letters.erase(found);
        return message;
      }
      if (sender ? post_.has_ended[*sender] : std::ranges::count(post_.has_ended, true) > 0) {
        throw GroupError("another rank has ended");
      }
      post_.changed.wait(lock);
    }
  }

  Post& post_;
  int rank_;
  int size_;
};

}  // namespace

std::vector<std::string> errors_on_ranks(int size, const RankProgram& program) {
  Post post;
  post.has_ended.resize(size);
  std::vector<std::string> errors(size);
  std::vector<std::jthread> threads(size);
  for (int rank = 0; rank < size; ++rank) {
    threads[rank] = std::jthread([&, rank] {
      try {
        program(std::make_shared<ThreadGroup>(post, rank, size));
      } catch (const std::exception& error) {
        errors[rank] = error.what();
      }
      const std::lock_guard lock(post.mutex);
      post.has_ended[rank] = true;
      post.changed.notify_all();
    });
  }
  threads.clear();
  return errors;
}

void on_ranks(int size, const RankProgram& program) {
  EXPECT_THAT(errors_on_ranks(size, program), testing::Each(""));
}

}  // namespace stoker

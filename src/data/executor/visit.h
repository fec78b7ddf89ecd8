#pragma once

#include <functional>
#include <memory>

namespace stoker {

/// A stretch of time in which a consumer's thread runs the stages that need it. Such stages keep
/// here what is worth setting up once for many calls. One that begins within another is part of
/// that, unless it is a stage itself that loops over a flow.
class Visit {
 public:
  Visit();
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;
  ~Visit();

  /// Marks the time in which a user's code runs, if this thread is on a visit.
  class Call {
   public:
    Call();
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call();
  };

  /// This thread's innermost, or null.
  static const Visit* current();

  /// Waits until no other thread has the turn, and keeps it to the end. There is one for the whole
  /// process, since the functions of different flows often share a tokenizer or an open file.
  void take_turn() const;
  /// Before a wait that another thread's flow may have to end.
  void give_up_turn() const { turn_.reset(); }

  /// Dropped at the end, before the turn is.
  std::shared_ptr<void>& belongings() const { return belongings_; }

 private:
  const Visit* outer_;
  mutable int calls_ = 0;
  mutable std::shared_ptr<void> turn_;
  mutable std::shared_ptr<void> belongings_;
};

using Errand = std::function<void()>;

/// While one lives, `on_consumer` on this thread hands its errands to `send`.
class Messenger {
 public:
  explicit Messenger(std::function<void(const Errand&)> send);
  Messenger(const Messenger&) = delete;
  Messenger& operator=(const Messenger&) = delete;
  ~Messenger();

 private:
  friend void on_consumer(const Errand& errand);

  std::function<void(const Errand&)> send_;
};

/// Runs `errand` within a Visit: on the consumer's thread if this is one of a flow's own threads,
/// and otherwise here. It throws what that throws.
void on_consumer(const Errand& errand);

}  // namespace stoker

#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string_view>

#include "stoker/base/array.h"
#include "stoker/base/random.h"

namespace stoker {

/// What a flow lends a stage for one sample or batch.
class Context {
 public:
  explicit Context(const RandomKey& key = {}, const std::atomic<bool>* cancelled = nullptr)
      : key_(key), cancelled_(cancelled) {}
  virtual ~Context() = default;

  /// The generator of the next random stage. Call it once per stage, in order.
  Random next_random() {
    Random random(key_);
    ++key_.stage;
    return random;
  }
  /// The key of that generator, which also tells the epoch and the position.
  const RandomKey& key() const { return key_; }

  /// A plain context for the same sample, with other random numbers.
  Context with_key(const RandomKey& key) const { return Context(key, cancelled_); }

  /// True once nobody wants the result. A stage that waits for long should then throw.
  bool is_cancelled() const { return cancelled_ != nullptr && *cancelled_; }

  /// Uninitialized memory for the new value of `field`. For the last operation before `batch`
  /// this is the sample's row of the batch itself, which saves a copy.
  virtual Array allocate(std::string_view /*field*/, const ArrayType& type) { return Array(type); }

 private:
  RandomKey key_;
  const std::atomic<bool>* cancelled_;
};

/// When and where a stage may be called.
enum class Affinity : std::uint8_t {
  /// On any thread and at any time, so also ahead into the next epoch.
  none,
  /// The program may change it between epochs. It is not called for an epoch before the consumer
  /// has asked for that, and it is started again then.
  epoch,
  /// As `epoch`, and only on the consumer's thread while that waits, in the order of the samples.
  consumer,
  /// As `epoch`. It is made of several stages, of which some need the consumer's thread.
  consumer_in_part,
};

/// What sources, operations and collators have in common. The defaults suit all that do their work
/// on the thread that calls them.
class Stage {
 public:
  virtual ~Stage() = default;

  /// How many calls at once it takes to keep this stage busy, if it only waits for work that is
  /// done elsewhere. A flow has at least that many threads by default.
  virtual int threads_needed() const { return 0; }

  virtual Affinity affinity() const { return Affinity::none; }

  /// Called when a reader starts. The result is kept while that reads, and if it stops at an
  /// epoch's end, until the flow is gone or another of its readers is left early.
  virtual std::shared_ptr<void> start() const { return nullptr; }
};

}  // namespace stoker

// Shuffles: of a whole source, of its blocks, and of a stream.
#include <algorithm>
#include <atomic>

#include "base/checks.h"
#include "data/plan/plan.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

constexpr std::int64_t usual_buffer = 1000;
constexpr std::int64_t usual_blocks_in_window = 64;

RandomKey shuffle_key(const RandomKey& key, std::int64_t position, int stage) {
  return {key.seed, RandomUse::shuffle, key.epoch, position, stage};
}

SourcePointer permuted(const SourcePointer& source, int stage) {
  const std::int64_t size = source->size();
  return std::make_shared<Selection>(
      std::vector{source}, size, "shuffle", [=](std::int64_t index, const RandomKey& key) {
        return Located{source.get(), Permutation(size, shuffle_key(key, 0, stage))(index), key};
      });
}

/// Blocks of neighbours are lined up in random order, and samples are then shuffled within windows
/// of that line. The line starts at a random sample, so blocks differ from epoch to epoch.
struct BlockOrder {
  /// The source's index of the sample at `slot` in the line.
  std::int64_t index_at(std::int64_t slot, const RandomKey& key) const {
    const std::int64_t whole_blocks = size / block;
    std::int64_t number = slot / block;
    if (number < whole_blocks) {
      number = Permutation(whole_blocks, shuffle_key(key, -1, stage))(number);
    }
    const std::int64_t start = Random(shuffle_key(key, -2, stage)).integer(0, size);
    return (start + number * block + slot % block) % size;
  }

  std::int64_t slot_of(std::int64_t position, const RandomKey& key) const {
    const std::int64_t first = position - position % window;
    const Permutation within(std::min(window, size - first), shuffle_key(key, first, stage));
    return first + within(position - first);
  }

  std::int64_t size;
  std::int64_t block;
  std::int64_t window;
  int stage;
};

class BlockShuffled final : public Selection {
 public:
  BlockShuffled(const SourcePointer& source, const BlockOrder& order)
      : Selection(
            {source}, order.size, concat("blocks ", order.block, " ", order.window),
            [=](std::int64_t index, const RandomKey& key) {
              return Located{source.get(), order.index_at(order.slot_of(index, key), key), key};
            }),
        source_(*source),
        order_(order) {}

  Sample read(std::int64_t index, Context& context) const override {
    announce_ahead(index, context.key());
    return Selection::read(index, context);
  }
  /// None, since it announces whole blocks itself.
  void add_reads(std::int64_t /*index*/, const RandomKey& /*key*/,
                 std::vector<Located>& /*reads*/) const override {}

 private:
  /// Keeps the source told of the blocks up to a window ahead. It is only a hint, so readers that
  /// disturb each other's count lose nothing but speed.
  void announce_ahead(std::int64_t position, const RandomKey& key) const {
    const auto [size, block, window, stage] = order_;
    const std::int64_t first = position / window * (window / block);
    const std::int64_t end = std::min(position + window, size - 1) / block + 1;
    std::int64_t from = announced_;
    const bool has_jumped = from < first || from > end + window / block || epoch_ != key.epoch;
    // Near an epoch's end, threads are at work on both sides of it.
    const bool is_straggler = key.epoch + 1 == epoch_ && position + window >= size;
    if ((!has_jumped && from >= end) || is_straggler ||
        !announced_.compare_exchange_strong(from, end)) {
      return;
    }
    epoch_ = key.epoch;
    for (std::int64_t number = has_jumped ? first : from; number < end; ++number) {
      const std::int64_t begin = order_.index_at(number * block, key);
      source_.will_read(begin, std::min(begin + std::min(block, size - number * block), size));
    }
  }

  const Source& source_;
  BlockOrder order_;
  mutable std::atomic<std::int64_t> announced_ = 0;
  mutable std::atomic<std::int64_t> epoch_ = -1;
};

std::int64_t buffer_of(const ShuffleOptions& options) {
  if (options.block == 0) {
    return options.buffer.value_or(usual_buffer);
  }
  const std::int64_t asked = options.buffer.value_or(usual_blocks_in_window * options.block);
  return std::max<std::int64_t>(asked / options.block, 1) * options.block;
}

}  // namespace

DataFlow DataFlow::shuffle(const ShuffleOptions& options) const {
  check_at_least("shuffle: the buffer", options.buffer.value_or(1), 1);
  check_between("shuffle: the block", options.block, 0, INT32_MAX);
  if (options.block > 0 && plan().stream) {
    throw UsageError("shuffle: block needs a source with random access, got a stream");
  }
  if (plan().batched()) {
    throw UsageError("shuffle must come before batch");
  }
  Plan next = plan();
  next.shuffle = {buffer_of(options), options.block};
  return DataFlow(std::move(next));
}

Plan with_order_settled(Plan plan) {
  if (!plan.shuffle) {
    return plan;
  }
  const ShuffleOptions options = *plan.shuffle;
  const std::string order = plan.describe_order();
  if (plan.stream) {
    plan.stream = shuffled(*plan.stream, buffer_of(options), plan.selections);
  } else if (options.block == 0) {
    plan.source = permuted(plan.source, plan.selections);
  } else {
    plan.source = std::make_shared<BlockShuffled>(
        plan.source,
        BlockOrder{plan.source->size(), options.block, buffer_of(options), plan.selections});
  }
  plan.shuffle.reset();
  plan.reorders = true;
  plan.record(order.substr(order.rfind(".shuffle(") + 1));
  return plan;
}

}  // namespace stoker

#include "data/plan.h"

#include <algorithm>

#include "base/thread_pool.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

std::int64_t divide_up(std::int64_t dividend, std::int64_t divisor) {
  return dividend / divisor + (dividend % divisor > 0 ? 1 : 0);
}

std::string describe_all(const std::vector<OperationPointer>& operations) {
  std::string text;
  for (const OperationPointer& operation : operations) {
    text += concat(".map(", operation->describe(), ")");
  }
  return text;
}

}  // namespace

std::optional<Span> Plan::step_at(std::int64_t sample) const {
  const std::int64_t left = source->size() - sample;
  const std::int64_t full = batched() ? batch_size : rank_count;
  const std::int64_t needed = batched() ? (batch.drop_last ? batch_size : 1) : rank + 1;
  if (left < needed) {
    return std::nullopt;
  }
  return Span{sample, sample + std::min(left, full)};
}

Span Plan::slice_of(const Span& step) const {
  // The lowest ranks take one more when the step does not divide evenly.
  const auto start_of = [&](std::int64_t slice) {
    return step.begin + slice * (step.size() / rank_count) +
           std::min(slice, step.size() % rank_count);
  };
  return {start_of(rank), start_of(rank + 1)};
}

void Plan::check(const Position& position) const {
  if (position.epoch < 0 || position.sample < 0 || position.sample > source->size()) {
    throw UsageError("a flow of ", source->size(), " samples has no position ", position.sample,
                     " in epoch ", position.epoch);
  }
}

std::int64_t Plan::sample_count() const {
  return source->size() - (batch.drop_last ? source->size() % batch_size : 0);
}

std::int64_t Plan::item_count() const {
  return batched() ? divide_up(sample_count(), batch_size) : slice_of({0, sample_count()}).size();
}

int Plan::thread_count() const { return prefetch.threads ? *prefetch.threads : available_cores(); }

int Plan::depth() const {
  const std::int64_t rows = std::max<std::int64_t>(batch_size / rank_count, 1);
  // A batch operation keeps one thread busy with a whole batch.
  const int least = batch_operations.empty() ? 2 : thread_count() + 1;
  const auto to_feed_threads = static_cast<int>(divide_up(std::int64_t{4} * thread_count(), rows));
  return prefetch.depth.value_or(std::max(least, to_feed_threads));
}

std::string Plan::describe_order() const {
  return concat("seed(", seed, ")", shuffled ? ".shuffle()" : "");
}

std::string Plan::describe() const {
  std::string text = describe_order() + describe_all(sample_operations);
  if (batched()) {
    text += concat(".batch(", batch_size, batch.drop_last ? ", drop_last" : "", ")");
  }
  text += describe_all(batch_operations);
  return sharded ? concat(text, ".shard(", rank, ", ", rank_count, ")") : text;
}

}  // namespace stoker

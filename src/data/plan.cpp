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

std::optional<std::int64_t> Plan::source_size() const {
  return stream ? stream->size() : source->size();
}

std::string Plan::place(std::int64_t index) const {
  return stream ? concat("sample ", index) : source->place(index);
}

std::vector<const Stage*> Plan::stages() const {
  std::vector<const Stage*> all = {source.get(), batch.collate.get()};
  for (const auto* operations : {&sample_operations, &batch_operations}) {
    for (const OperationPointer& operation : *operations) {
      all.push_back(operation.get());
    }
  }
  std::erase(all, nullptr);
  return all;
}

std::int64_t Plan::least_step_size() const {
  return batched() ? (batch.drop_last ? batch_size : 1) : rank + 1;
}

std::optional<Span> Plan::step_at(std::int64_t sample, std::int64_t end) const {
  if (end - sample < least_step_size()) {
    return std::nullopt;
  }
  return Span{sample, sample + std::min(end - sample, step_size())};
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
  if (position.epoch < 0 || position.sample < 0 ||
      position.sample > source_size().value_or(position.sample)) {
    throw UsageError("a flow of ", describe_size(), " has no position ", position.sample,
                     " in epoch ", position.epoch);
  }
}

std::int64_t Plan::sample_count() const {
  const std::optional<std::int64_t> size = source_size();
  if (!size) {
    throw UsageError("the length of this stream is not known; give from_iterable its size");
  }
  return *size - (batch.drop_last ? *size % batch_size : 0);
}

std::int64_t Plan::item_count() const {
  return batched() ? divide_up(sample_count(), batch_size) : slice_of({0, sample_count()}).size();
}

int Plan::thread_count() const {
  if (prefetch.threads) {
    return *prefetch.threads;
  }
  int needed = 0;
  for (const Stage* stage : stages()) {
    needed += stage->threads_needed();
  }
  return std::max(available_cores(), needed);
}

int Plan::depth() const {
  const std::int64_t rows = std::max<std::int64_t>(batch_size / rank_count, 1);
  // A collator or a batch operation keeps one thread busy with a whole batch.
  const int least = batch_operations.empty() && !batch.collate ? 2 : thread_count() + 1;
  const auto to_feed_threads = static_cast<int>(divide_up(std::int64_t{4} * thread_count(), rows));
  return prefetch.depth.value_or(std::max(least, to_feed_threads));
}

std::string Plan::describe_size() const {
  const std::optional<std::int64_t> size = source_size();
  return size ? concat(*size, " samples") : "a stream";
}

std::string Plan::describe_order() const {
  const std::string options = stream ? concat("buffer=", shuffle.buffer) : "";
  return concat("seed(", seed, ")", shuffled ? concat(".shuffle(", options, ")") : "");
}

std::string Plan::describe() const {
  std::string text = describe_order() + describe_all(sample_operations);
  if (batched()) {
    text += concat(".batch(", batch_size, batch.drop_last ? ", drop_last" : "",
                   batch.collate ? ", collate=" + batch.collate->describe() : "", ")");
  }
  text += describe_all(batch_operations);
  return sharded ? concat(text, ".shard(", rank, ", ", rank_count, ")") : text;
}

}  // namespace stoker

#include "data/plan/plan.h"

#include <algorithm>

#include "base/numbers.h"
#include "base/threads/thread_pool.h"
#include "data/chain.h"
#include "data/outline.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

std::string describe_all(const std::vector<OperationPointer>& operations) {
  std::string text;
  for (const OperationPointer& operation : operations) {
    text += concat(".map(", operation->describe(), ")");
  }
  return text;
}

std::int64_t used_positions(const Plan& plan) {
  const std::optional<std::int64_t> size = plan.source_size();
  if (!size) {
    throw UsageError(plan.stream ? "the length of this stream is not known; give from_iterable its "
                                   "size, or use with_size"
                                 : "this flow is infinite; use with_size or take");
  }
  return *size - (plan.batch.drop_last ? *size % plan.batch_size : 0);
}

}  // namespace

std::optional<std::int64_t> Plan::source_size() const {
  if (stream) {
    return stream->size;
  }
  return is_endless ? std::nullopt : std::optional(source->size());
}

std::vector<std::string> Plan::classes() const {
  return stream ? stream->classes : source->classes();
}

Affinity Plan::affinity() const {
  const std::vector<const Stage*> all = stages();
  if (!stream) {
    return affinity_of(all);
  }
  return all.empty() ? stream->affinity : combined(stream->affinity, affinity_of(all));
}

std::vector<const Stage*> Plan::stages() const {
  std::vector<const Stage*> all = {source.get(), batch.collate.get()};
  for (const auto* operations : {&sample_operations, &batch_operations}) {
    for (const OperationPointer& operation : *operations) {
      all.push_back(operation.get());
    }
  }
  if (stream) {
    append_all(all, list_of(stream->stages, [](const auto& stage) { return stage.get(); }));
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
    throw UsageError("position ", position.sample, " in epoch ", position.epoch,
                     " is out of range for a flow of ", describe_size());
  }
}

void Plan::check_can_choose(std::string_view stage) const {
  if (batched() || buckets) {
    throw UsageError(stage, " must come before ", batched() ? "batch" : "bucket");
  }
}

std::int64_t Plan::sample_count() const {
  const std::int64_t positions = used_positions(*this);
  if (may_drop) {
    throw UsageError("the number of samples is not known, since some may be dropped");
  }
  return positions - known_holes;
}

std::int64_t Plan::item_count() const {
  return batched() ? Batching{used_positions(*this), batch_size}.batch_count().value_or(0)
                   : slice_of({0, sample_count()}).size();
}

int Plan::thread_count() const {
  return prefetch.threads ? *prefetch.threads
                          : std::max(available_cores(), threads_needed_by(stages()));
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
  return size ? concat(*size, " samples") : stream ? "a stream" : "samples without end";
}

std::string Plan::describe_order() const {
  std::string text = concat("seed(", seed, ")", history);
  if (shuffle) {
    const bool is_buffered = stream || shuffle->block > 0;
    text += concat(".shuffle(", is_buffered ? concat("buffer=", shuffle->buffer.value_or(0)) : "",
                   shuffle->block > 0 ? concat(", block=", shuffle->block) : "",
                   shuffle->lanes > 0 ? concat(", lanes=", shuffle->lanes, " of ", batch_size) : "",
                   ")");
  }
  return text;
}

void Plan::record(const std::string& stage) {
  history += "." + stage;
  ++selections;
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

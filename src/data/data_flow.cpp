#include "stoker/data/data_flow.h"

#include <cmath>

#include "base/json.h"
#include "data/iteration.h"
#include "data/source_views.h"

namespace stoker {
namespace {

constexpr int max_threads = 4096;

std::string describe_order(const Plan& plan) {
  return concat(plan.describe_size(), ", ", plan.describe_order());
}

}  // namespace

DataFlow::DataFlow(std::shared_ptr<const Source> source)
    : DataFlow(Plan{.source = std::move(source)}) {}

DataFlow::DataFlow(std::shared_ptr<const Stream> stream)
    : DataFlow(Plan{.stream = std::move(stream)}) {}

DataFlow::DataFlow(Plan plan)
    : pipeline_(std::make_shared<Pipeline>(std::move(plan))),
      iteration_(std::make_shared<Iteration>(pipeline_)) {
  if (!pipeline_->plan().source && !pipeline_->plan().stream) {
    throw UsageError("a flow needs a source");
  }
}

const Plan& DataFlow::plan() const { return pipeline_->plan(); }

DataFlow DataFlow::seed(std::uint64_t seed) const {
  Plan next = plan();
  next.seed = seed;
  return DataFlow(std::move(next));
}

DataFlow DataFlow::shuffle(const ShuffleOptions& options) const {
  if (options.buffer < 1) {
    throw UsageError("shuffle: the buffer must hold at least 1 sample, not ", options.buffer);
  }
  if (plan().batched()) {
    throw UsageError("shuffle must come before batch");
  }
  Plan next = plan();
  next.shuffled = true;
  next.shuffle = options;
  return DataFlow(std::move(next));
}

DataFlow DataFlow::map_all(const std::vector<OperationPointer>& operations) const {
  Plan next = plan();
  for (const OperationPointer& operation : operations) {
    if (!operation) {
      throw UsageError("map: an operation is null");
    }
    (next.batched() ? next.batch_operations : next.sample_operations).push_back(operation);
  }
  return DataFlow(std::move(next));
}

DataFlow DataFlow::batch(std::int64_t size, const BatchOptions& options) const {
  if (size < 1) {
    throw UsageError("batch: the size must be at least 1, not ", size);
  }
  if (plan().batched()) {
    throw UsageError("batch: the flow is batched already");
  }
  Plan next = plan();
  next.batch_size = size;
  next.batch = options;
  return DataFlow(std::move(next));
}

DataFlow DataFlow::shard(int rank, int size) const {
  if (rank < 0 || rank >= size) {
    throw UsageError("shard: there is no rank ", rank, " among ", size);
  }
  if (plan().sharded) {
    throw UsageError("shard: the flow is sharded already");
  }
  Plan next = plan();
  next.sharded = true;
  next.rank = rank;
  next.rank_count = size;
  return DataFlow(std::move(next));
}

DataFlow DataFlow::prefetch(const PrefetchOptions& options) const {
  if (const int threads = options.threads.value_or(0); threads < 0 || threads > max_threads) {
    throw UsageError("prefetch: threads must be between 0 and ", max_threads, ", not ", threads);
  }
  if (const int depth = options.depth.value_or(1); depth < 1) {
    throw UsageError("prefetch: depth must be at least 1, not ", depth);
  }
  Plan next = plan();
  next.prefetch.threads = options.threads ? options.threads : next.prefetch.threads;
  next.prefetch.depth = options.depth ? options.depth : next.prefetch.depth;
  return DataFlow(std::move(next));
}

std::pair<DataFlow, DataFlow> DataFlow::split(double share, const SplitOptions& options) const {
  if (!(share > 0 && share < 1)) {
    throw UsageError("split: the share must lie between 0 and 1, not ", share);
  }
  if (plan().stream) {
    throw UsageError("split: a stream cannot be split at random; pack it first");
  }
  const std::int64_t total = plan().source->size();
  if (total < 2) {
    throw DataError("split: ", total, " samples are too few for two parts");
  }
  const std::int64_t held_out =
      std::clamp<std::int64_t>(std::llround(share * static_cast<double>(total)), 1, total - 1);
  const auto part = [&](const Span& positions) {
    Plan next = plan();
    next.source = random_part(next.source, positions, options.seed);
    return DataFlow(std::move(next));
  };
  return {part({held_out, total}), part({0, held_out})};
}

DataFlow DataFlow::with_classes(const std::vector<std::string>& classes) const {
  Plan next = plan();
  if (next.stream) {
    next.stream = relabelled(next.stream, classes);
  } else {
    next.source = relabelled(next.source, classes);
  }
  return DataFlow(std::move(next));
}

std::int64_t DataFlow::size() const { return plan().item_count(); }

bool DataFlow::has_size() const { return plan().source_size().has_value(); }

std::int64_t DataFlow::sample_count() const { return plan().sample_count(); }

std::vector<std::string> DataFlow::classes() const {
  return plan().stream ? plan().stream->classes() : plan().source->classes();
}

std::string DataFlow::describe() const { return plan().describe(); }

FlowStats DataFlow::stats() const { return pipeline_->stats(); }

Epoch DataFlow::epoch(std::int64_t epoch) const {
  plan().check({epoch, 0});
  return {*this, epoch};
}

Reader DataFlow::read(const ReadOptions& options) const { return start_reader(pipeline_, options); }

std::unique_ptr<Cursor> DataFlow::loop() const { return iteration_->next_loop(); }

std::string DataFlow::state_dict() const {
  const Position position = iteration_->position();
  return to_text(
      {{"epoch", position.epoch}, {"sample", position.sample}, {"order", describe_order(plan())}});
}

void DataFlow::load_state_dict(const std::string& state) {
  const Position position = with_place("load_state_dict", [&] {
    return read_json(state, [&](const Json& saved) {
      if (const std::string order = saved.at("order"); order != describe_order(plan())) {
        throw UsageError("the state is of a flow with ", order, ", but this one has ",
                         describe_order(plan()));
      }
      return Position{saved.at("epoch"), saved.at("sample")};
    });
  });
  plan().check(position);
  iteration_->move_to(position);
}

std::unique_ptr<Cursor> Epoch::loop() const { return epoch_loop(flow_.pipeline_, epoch_); }

}  // namespace stoker

#include "stoker/data/data_flow.h"

#include <cmath>
#include <mutex>

#include "base/json.h"
#include "data/executor.h"
#include "data/source_views.h"

namespace stoker {
namespace {

constexpr int max_threads = 4096;

std::string describe_order(const Plan& plan) {
  return concat(plan.source->size(), " samples, ", plan.describe_order());
}

}  // namespace

struct DataFlow::Shared {
  explicit Shared(Plan plan) : pipeline(std::make_shared<Pipeline>(std::move(plan))) {}

  std::shared_ptr<Pipeline> pipeline;

  // The state of plain iteration.
  std::mutex mutex;
  /// How far the newest loop has got, and where the one after it will start.
  Position position;
  Position next_loop;
  std::int64_t newest_loop = 0;
  /// The reader of a finished loop, whose threads are at work on the next epoch.
  std::shared_ptr<Reader> waiting;
};

DataFlow::DataFlow(std::shared_ptr<const Source> source) : DataFlow(Plan{std::move(source)}) {
  if (!plan().source) {
    throw UsageError("a flow needs a source");
  }
}

DataFlow::DataFlow(Plan plan) : shared_(std::make_shared<Shared>(std::move(plan))) {}

const Plan& DataFlow::plan() const { return shared_->pipeline->plan(); }

DataFlow DataFlow::seed(std::uint64_t seed) const {
  Plan next = plan();
  next.seed = seed;
  return DataFlow(std::move(next));
}

DataFlow DataFlow::shuffle() const {
  if (plan().batched()) {
    throw UsageError("shuffle must come before batch");
  }
  Plan next = plan();
  next.shuffled = true;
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
  next.source = relabelled(next.source, classes);
  return DataFlow(std::move(next));
}

std::int64_t DataFlow::size() const { return plan().item_count(); }

std::int64_t DataFlow::sample_count() const { return plan().sample_count(); }

std::vector<std::string> DataFlow::classes() const { return plan().source->classes(); }

std::string DataFlow::describe() const { return plan().describe(); }

FlowStats DataFlow::stats() const { return shared_->pipeline->stats(); }

Epoch DataFlow::epoch(std::int64_t epoch) const { return {*this, epoch}; }

Reader DataFlow::read(const ReadOptions& options) const {
  return Reader(std::make_unique<Executor>(shared_->pipeline, options));
}

FlowIterator DataFlow::begin() const {
  std::unique_lock lock(shared_->mutex);
  const Position start = shared_->position = shared_->next_loop;
  shared_->next_loop = {start.epoch + 1, 0};
  const std::int64_t loop = ++shared_->newest_loop;
  std::shared_ptr<Reader> reader = std::move(shared_->waiting);
  lock.unlock();
  if (!reader) {
    reader = std::make_shared<Reader>(read({.start = start}));
  }
  return FlowIterator([shared = shared_, reader, loop]() mutable -> std::optional<Sample> {
    std::optional<Sample> item = reader ? reader->next() : std::nullopt;
    const std::shared_ptr<Reader> finished = item ? nullptr : std::move(reader);
    const std::lock_guard guard(shared->mutex);
    if (loop == shared->newest_loop && (item || finished)) {
      shared->position = (item ? reader : finished)->position();
      shared->waiting = finished;
    }
    return item;
  });
}

std::string DataFlow::state_dict() const {
  const std::lock_guard lock(shared_->mutex);
  return to_text({{"epoch", shared_->position.epoch},
                  {"sample", shared_->position.sample},
                  {"order", describe_order(plan())}});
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
  std::shared_ptr<Reader> outdated;  // Declared first, so that its threads end outside the lock.
  const std::lock_guard lock(shared_->mutex);
  outdated = std::move(shared_->waiting);
  shared_->position = shared_->next_loop = position;
  ++shared_->newest_loop;
}

FlowIterator Epoch::begin() const {
  auto reader = std::make_shared<Reader>(flow_.read({.start = {epoch_}, .end_epoch = epoch_ + 1}));
  return FlowIterator([reader] { return reader->next(); });
}

}  // namespace stoker

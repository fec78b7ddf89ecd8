#include "data/pipeline.h"

#include <utility>

#include "base/stopwatch.h"
#include "data/failure.h"
#include "data/labels.h"

namespace stoker {
namespace {

RandomKey key_of(const Plan& plan, RandomUse use, const Ticket& ticket, int stage = 0) {
  return {plan.seed, use, ticket.position.epoch, ticket.position.sample, stage};
}

class RowContext final : public Context {
 public:
  RowContext(const RandomKey& key, const Ticket& ticket, bool is_last_stage)
      : Context(key, ticket.cancelled),
        builder_(is_last_stage ? ticket.builder : nullptr),
        row_(ticket.row) {}

  Array allocate(std::string_view field, const ArrayType& type) override {
    return builder_ == nullptr ? Array(type) : builder_->slot(field, type, row_);
  }

 private:
  BatchBuilder* builder_;
  std::int64_t row_;
};

[[noreturn]] void rethrow_at_sample(const Plan& plan, std::int64_t index,
                                    const std::string& origin) {
  const std::string own = plan.place(index);
  const std::string place = own.ends_with(origin) ? own : concat(own, " (", origin, ")");
  // Whoever mends a function wants to call it on that sample again.
  const bool has_index = own == concat("sample ", index) || own.ends_with(concat("record ", index));
  rethrow_at(place, has_index ? place : concat("sample ", index, ", ", place));
}

[[noreturn]] void rethrow_at_batch(const Position& start) {
  rethrow_at(concat("the batch at position ", start.sample, " of epoch ", start.epoch));
}

}  // namespace

Pipeline::Pipeline(Plan plan)
    : plan_(std::move(plan)),
      sample_stages_(fuse(plan_.sample_operations)),
      batch_stages_(fuse(plan_.batch_operations)) {
  stats_.stages.push_back({"read"});
  for (const Fused& stage : sample_stages_) {
    stats_.stages.push_back({stage.operation->describe()});
  }
  // Whatever no operation has decoded is decoded here.
  const auto& collator = plan_.batch.collate;
  stats_.stages.push_back({plan_.batched() && !collator ? "decode and batch" : "decode"});
  if (collator) {
    stats_.stages.push_back({"collate=" + collator->describe()});
  }
  for (const Fused& stage : batch_stages_) {
    stats_.stages.push_back({stage.operation->describe()});
  }
}

std::vector<Pipeline::Fused> Pipeline::fuse(const std::vector<OperationPointer>& operations) {
  std::vector<Fused> stages;
  int random_stages = 0;
  for (const OperationPointer& operation : operations) {
    OperationPointer fused = stages.empty() ? nullptr : stages.back().operation->fuse(*operation);
    if (fused) {
      stages.back().operation = std::move(fused);
    } else {
      stages.push_back({operation, random_stages});
    }
    random_stages += operation->random_stages();
  }
  return stages;
}

Pipeline::Leases Pipeline::start() const {
  Leases leases;
  for (const Stage* stage : plan_.stages()) {
    leases.push_back(stage->start());
  }
  return leases;
}

void Pipeline::keep(Leases leases) {
  const std::lock_guard lock(mutex_);
  std::swap(kept_, leases);  // The old ones end outside the lock.
}

Sample Pipeline::read(const Ticket& ticket) const {
  Context context(key_of(plan_, RandomUse::source, ticket), ticket.cancelled);
  Sample sample = ticket.streamed != nullptr ? std::move(*ticket.streamed)
                                             : plan_.source->read(ticket.index, context);
  widen_labels(sample);
  return sample;
}

Sample Pipeline::load(const Ticket& ticket, Tally& tally) const {
  Sample sample;
  try {
    Stopwatch stopwatch;
    auto seconds = tally.seconds.begin();
    sample = read(ticket);
    *seconds++ += stopwatch.lap();
    for (const Fused& stage : sample_stages_) {
      RowContext context(key_of(plan_, RandomUse::sample, ticket, stage.first_random_stage), ticket,
                         &stage == &sample_stages_.back());
      stage.operation->apply(sample, context);
      *seconds++ += stopwatch.lap();
    }
    if (!ticket.keep_encoded) {
      sample.decode();
    }
    if (ticket.builder != nullptr) {
      ticket.builder->add(sample, ticket.row);
    }
    *seconds += stopwatch.lap();
  } catch (...) {
    rethrow_at_sample(plan_, ticket.index, sample.origin());
  }
  ++tally.samples;
  return sample;
}

Batch Pipeline::collate(std::vector<Sample> samples, const Ticket& ticket) {
  std::int64_t count = 0;
  for (const Sample& sample : samples) {
    count += sample.count();
  }
  try {
    const Stopwatch stopwatch;
    Context context(key_of(plan_, RandomUse::collate, ticket), ticket.cancelled);
    Batch batch = plan_.batch.collate->collate(std::move(samples), context);
    batch.set_count(count);
    Tally tally = new_tally();
    *(tally.seconds.rbegin() + std::ssize(batch_stages_)) = stopwatch.seconds();
    record(tally);
    return batch;
  } catch (...) {
    rethrow_at_batch(ticket.position);
  }
}

void Pipeline::finish(Batch& batch, const Ticket& ticket) {
  if (batch_stages_.empty()) {
    return;
  }
  if (batch.attachment()) {
    throw UsageError("map cannot change batches that another library has made, as a DataLoader's");
  }
  Tally tally = new_tally();
  try {
    Stopwatch stopwatch;
    auto seconds = tally.seconds.end() - std::ssize(batch_stages_);
    for (const Fused& stage : batch_stages_) {
      Context context(key_of(plan_, RandomUse::batch, ticket, stage.first_random_stage),
                      ticket.cancelled);
      stage.operation->apply(batch, context);
      *seconds++ += stopwatch.lap();
    }
  } catch (...) {
    rethrow_at_batch(ticket.position);
  }
  record(tally);
}

Pipeline::Tally Pipeline::new_tally() const { return {std::vector<double>(stats_.stages.size())}; }

void Pipeline::record(const Tally& tally) {
  const std::lock_guard lock(mutex_);
  stats_.samples_loaded += tally.samples;
  for (std::size_t stage = 0; stage < tally.seconds.size(); ++stage) {
    stats_.stages[stage].seconds += tally.seconds[stage];
  }
}

void Pipeline::record_reading(double seconds) {
  const std::lock_guard lock(mutex_);
  stats_.stages.front().seconds += seconds;
}

void Pipeline::record_wait(double seconds) {
  const std::lock_guard lock(mutex_);
  stats_.seconds_waited += seconds;
}

void Pipeline::record_delivery(std::int64_t samples) {
  const std::lock_guard lock(mutex_);
  stats_.samples_delivered += samples;
}

FlowStats Pipeline::stats() const {
  const std::lock_guard lock(mutex_);
  return stats_;
}

}  // namespace stoker

#include "data/pipeline.h"

#include <exception>
#include <utility>

#include "base/stopwatch.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

class RowContext final : public Context {
 public:
  RowContext(const RandomKey& key, BatchBuilder* builder, std::int64_t row)
      : Context(key), builder_(builder), row_(row) {}

  Array allocate(std::string_view field, const ArrayType& type) override {
    return builder_ == nullptr ? Array(type) : builder_->slot(field, type, row_);
  }

 private:
  BatchBuilder* builder_;
  std::int64_t row_;
};

/// Rethrows the exception being handled with `place` in its message.
[[noreturn]] void rethrow_at(const std::string& place) {
  try {
    throw;
  } catch (Error& error) {
    error.add_place(place);
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    std::throw_with_nested(FunctionError(place, ": ", error.what()));
  }
}

}  // namespace

Pipeline::Pipeline(Plan plan)
    : plan_(std::move(plan)),
      sample_stages_(fuse(plan_.sample_operations)),
      batch_stages_(fuse(plan_.batch_operations)) {
  stats_.stages.push_back({"read"});
  for (const Stage& stage : sample_stages_) {
    stats_.stages.push_back({stage.operation->describe()});
  }
  // Whatever no operation has decoded is decoded here.
  stats_.stages.push_back({plan_.batched() ? "decode and batch" : "decode"});
  for (const Stage& stage : batch_stages_) {
    stats_.stages.push_back({stage.operation->describe()});
  }
}

std::vector<Pipeline::Stage> Pipeline::fuse(const std::vector<OperationPointer>& operations) {
  std::vector<Stage> stages;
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

Sample Pipeline::load(const Ticket& ticket, bool keep_encoded, Tally& tally) const {
  Sample sample;
  try {
    Stopwatch stopwatch;
    auto seconds = tally.seconds.begin();
    sample = plan_.source->read(ticket.index);
    *seconds++ += stopwatch.lap();
    for (const Stage& stage : sample_stages_) {
      RowContext context({plan_.seed, RandomUse::sample, ticket.position.epoch,
                          ticket.position.sample, stage.first_random_stage},
                         &stage == &sample_stages_.back() ? ticket.builder : nullptr, ticket.row);
      stage.operation->apply(sample, context);
      *seconds++ += stopwatch.lap();
    }
    if (!keep_encoded || ticket.builder != nullptr) {
      sample.decode();
    }
    if (ticket.builder != nullptr) {
      ticket.builder->add(sample, ticket.row);
    }
    *seconds += stopwatch.lap();
  } catch (...) {
    const std::string place = plan_.source->place(ticket.index);
    const bool origin_is_news = !place.ends_with(sample.origin());
    rethrow_at(origin_is_news ? concat(place, " (", sample.origin(), ")") : place);
  }
  ++tally.samples;
  return sample;
}

void Pipeline::finish(Batch& batch, const Position& start) {
  if (batch_stages_.empty()) {
    return;
  }
  Tally tally = new_tally();
  try {
    Stopwatch stopwatch;
    auto seconds = tally.seconds.end() - std::ssize(batch_stages_);
    for (const Stage& stage : batch_stages_) {
      Context context(
          {plan_.seed, RandomUse::batch, start.epoch, start.sample, stage.first_random_stage});
      stage.operation->apply(batch, context);
      *seconds++ += stopwatch.lap();
    }
  } catch (...) {
    rethrow_at(concat("the batch at position ", start.sample, " of epoch ", start.epoch));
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

void Pipeline::record_delivery(std::int64_t samples, double seconds_waited) {
  const std::lock_guard lock(mutex_);
  stats_.samples_delivered += samples;
  stats_.seconds_waited += seconds_waited;
}

FlowStats Pipeline::stats() const {
  const std::lock_guard lock(mutex_);
  return stats_;
}

}  // namespace stoker

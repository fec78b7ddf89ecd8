#include "data/executor/pipeline.h"

#include <algorithm>
#include <utility>

#include "base/lists.h"
#include "base/values/objects.h"
#include "base/values/picture.h"
#include "data/deferred.h"
#include "data/executor/supplier.h"
#include "data/failure.h"
#include "data/labels.h"

namespace stoker {
namespace {

Context context_of(const Ticket& ticket, RandomUse use, int stage = 0) {
  RandomKey key = ticket.context.key();
  key.use = use;
  key.stage = stage;
  return ticket.context.with_key(key);
}

class RowContext final : public Context {
 public:
  RowContext(const Context& context, BatchBuilder::Slots* slots, std::int64_t row)
      : Context(context), slots_(slots), row_(row) {}

  Array allocate(std::string_view field, const ArrayType& type) override {
    return slots_ == nullptr ? Array(type) : slots_->get(field, type, row_);
  }

 private:
  BatchBuilder::Slots* slots_;
  std::int64_t row_;
};

[[noreturn]] void rethrow_at_batch(const Ticket& ticket) {
  const RandomKey& key = ticket.context.key();
  rethrow_at(concat("the batch at position ", key.position, " of epoch ", key.epoch));
}

/// A source may leave a file unread in case a crop needs only a part. If the file is passed on
/// whole, any damage has to show here, where the error gets its place.
void finish_reading(const Sample& sample) {
  for (const Field& field : sample.fields()) {
    const Encoded* file = field.encoded();
    if (file != nullptr && dynamic_cast<const Deferred*>(file) == nullptr) {
      held_by(*file);
    }
  }
}

Plan checked(Plan plan) {
  if (!plan.source && !plan.stream) {
    throw UsageError("expected a source or a stream for the flow, got null");
  }
  return plan;
}

}  // namespace

Pipeline::Pipeline(Plan plan)
    : plan_(checked(std::move(plan))),
      ordered_(plan_.supplier ? plan_.supplier->local_part(plan_) : with_final_order(plan_)),
      sample_stages_(ordered_.sample_operations),
      batch_stages_(ordered_.batch_operations) {
  stats_.stages.push_back({"read"});
  for (const Chain::Link& link : sample_stages_.links()) {
    stats_.stages.push_back({link.operation->describe()});
  }
  // Whatever no operation has decoded is decoded here.
  const auto& collator = ordered_.batch.collate;
  stats_.stages.push_back({plan_.batched() && !collator ? "decode and batch" : "decode"});
  if (collator) {
    stats_.stages.push_back({"collate=" + collator->describe()});
  }
  for (const Chain::Link& link : batch_stages_.links()) {
    stats_.stages.push_back({link.operation->describe()});
  }
}

void Pipeline::keep(std::shared_ptr<void> leases) {
  const std::lock_guard lock(mutex_);
  std::swap(kept_, leases);  // The old ones end outside the lock.
}

Located Pipeline::locate(const Ticket& ticket) const {
  return {ordered_.source.get(), ticket.streamed != nullptr ? ticket.streamed->index : ticket.index,
          context_of(ticket, RandomUse::source).key()};
}

std::string Pipeline::place_of(const Ticket& ticket) const {
  const Located origin = origin_of(locate(ticket));
  return origin.source == nullptr ? concat("sample ", origin.index)
                                  : origin.source->place(origin.index);
}

Sample Pipeline::read(const Ticket& ticket) const {
  if (ticket.streamed != nullptr) {
    return std::move(ticket.streamed->sample);
  }
  if (plan_.row_length > 0 && sample_stages_.links().empty()) {
    RowContext batch(ticket.context, ticket.slots, ticket.row);
    return read_sample_into(batch, locate(ticket));
  }
  Context context = context_of(ticket, RandomUse::source);
  return ordered_.source->read(ticket.index, context);
}

void Pipeline::prepare(Sample& sample, const Leg& leg, const Ticket& ticket, Tally& tally) const {
  if (leg.begin == 0 && ticket.streamed != nullptr && ticket.streamed->error) {
    // It names its place already. It is handed on as a sample is, so one job at a time owns it.
    std::rethrow_exception(std::exchange(ticket.streamed->error, nullptr));
  }
  try {
    std::size_t step = leg.begin;
    if (step == 0) {
      sample = read(ticket);
      widen_labels(sample);
      tally.lap(step++);
    }
    const std::vector<Chain::Link>& links = sample_stages_.links();
    for (; step < leg.end && step <= links.size() && !sample.is_dropped(); ++step) {
      const Chain::Link& link = links[step - 1];
      RowContext context(context_of(ticket, RandomUse::sample, link.first_random_stage),
                         step == links.size() ? ticket.slots : nullptr, ticket.row);
      link.operation->apply(sample, context);
      tally.lap(step);
    }
    const bool is_last = leg.end == step_count();
    const bool decodes = is_last ? !ticket.keep_encoded
                                 : !leg.is_consumers && links[leg.end - 1].operation->decodes();
    // A function has to be told of a lossy mask, which it decodes itself.
    if (decodes && !sample.is_dropped() && (is_last || !has_lossy_mask(sample))) {
      sample.decode();
    } else if (!sample.is_dropped()) {
      finish_reading(sample);
    }
  } catch (...) {
    rethrow_at_sample(locate(ticket), sample.origin());
  }
}

std::vector<Pipeline::Leg> Pipeline::legs() const {
  const bool reads_on_consumer = plan_.stream ? needs_consumer(plan_.stream->affinity)
                                              : plan_.source->affinity() == Affinity::consumer;
  std::vector<Leg> legs;
  if (reads_on_consumer) {
    legs.push_back({.begin = 0, .end = 1, .is_consumers = true});
  }
  const auto add_other_steps = [&](std::size_t end, std::size_t last_work) {
    const std::size_t begin = legs.empty() ? 0 : legs.back().end;
    legs.push_back({.begin = begin, .end = end, .is_light = begin == last_work});
  };
  const std::vector<Chain::Link>& links = sample_stages_.links();
  for (std::size_t step = 1; step <= links.size(); ++step) {
    if (links[step - 1].operation->affinity() == Affinity::consumer) {
      add_other_steps(step, step);
      legs.push_back({.begin = step, .end = step + 1, .is_consumers = true});
    }
  }
  add_other_steps(step_count(), step_count() - 1);
  return legs;
}

bool Pipeline::finishes_on_consumer() const {
  const auto& collator = plan_.batch.collate;
  return (collator && needs_consumer(collator->affinity())) ||
         needs_consumer(affinity_of(plan_.batch_operations));
}

bool Pipeline::may_skip(const Error& error) const {
  const bool is_functions = dynamic_cast<const FunctionError*>(&error) != nullptr &&
                            dynamic_cast<const WorkerError*>(&error) == nullptr;
  return plan_.skip_bad && (is_bad_input(error) || (is_functions && plan_.skip_bad->functions));
}

Sample Pipeline::load(const Ticket& ticket, Tally& tally) const {
  Sample sample;
  advance(sample, {.end = step_count()}, ticket, tally);
  return sample;
}

void Pipeline::advance(Sample& sample, const Leg& leg, const Ticket& ticket, Tally& tally) const {
  try {
    prepare(sample, leg, ticket, tally);
  } catch (const Error& error) {
    if (!may_skip(error)) {
      throw;
    }
    *ticket.skipped = error.what();
    sample.drop();
  }
  if (leg.end < step_count()) {
    tally.lap(step_count() - 1);  // For any decoding.
    return;
  }
  // Samples that do not stack are never skipped, since nothing says which of two is the bad one.
  if (ticket.builder != nullptr && !sample.is_dropped()) {
    stack(sample, ticket, /*is_in_order=*/false);
  }
  tally.lap(step_count() - 1);
  ++tally.samples;
}

void Pipeline::stack(const Sample& sample, const Ticket& ticket, bool is_in_order) const {
  try {
    is_in_order ? ticket.builder->add(sample, ticket.row)
                : ticket.builder->offer(sample, ticket.row);
  } catch (...) {
    rethrow_at_sample(locate(ticket), sample.origin());
  }
}

Batch Pipeline::collate(std::vector<Sample> samples, const Ticket& ticket) {
  std::erase_if(samples, [](const Sample& sample) { return sample.is_dropped(); });
  const std::int64_t count = sum_of(samples, &Sample::count);
  try {
    Tally tally = new_tally();
    Context context = context_of(ticket, RandomUse::collate);
    Batch batch =
        count == 0 ? Batch() : ordered_.batch.collate->collate(std::move(samples), context);
    batch.set_count(count);
    tally.lap(sample_stages_.links().size() + 2);
    record(tally);
    return batch;
  } catch (...) {
    rethrow_at_batch(ticket);
  }
}

void Pipeline::finish(Batch& batch, const Ticket& ticket) {
  if (batch_stages_.links().empty() || batch.count() == 0) {
    return;
  }
  if (ReadyBatch::in(batch) != nullptr) {
    throw UsageError("map cannot change batches that another library has made, as a DataLoader's");
  }
  Tally tally = new_tally();
  try {
    std::size_t stage = tally.seconds.size() - batch_stages_.links().size();
    for (const Chain::Link& link : batch_stages_.links()) {
      Context context = context_of(ticket, RandomUse::batch, link.first_random_stage);
      link.operation->apply(batch, context);
      tally.lap(stage++);
    }
  } catch (...) {
    rethrow_at_batch(ticket);
  }
  record(tally);
}

Pipeline::Tally Pipeline::new_tally() const {
  return {.seconds = std::vector<double>(stats_.stages.size()), .stages = &stats_.stages};
}

void Pipeline::record(const Tally& tally) {
  const std::lock_guard lock(mutex_);
  stats_.samples_loaded += tally.samples;
  for (std::size_t stage = 0; stage < tally.seconds.size(); ++stage) {
    stats_.stages[stage].seconds += tally.seconds[stage];
  }
}

void Pipeline::record_reading(double seconds) {
  if (trace::is_on()) {
    const trace::Time end = trace::now();
    const std::chrono::duration<double> length(seconds);
    trace::add("read the stream", end - std::chrono::duration_cast<trace::Time::duration>(length),
               end);
  }
  const std::lock_guard lock(mutex_);
  stats_.stages.front().seconds += seconds;
}

void Pipeline::record_wait(double seconds) {
  const std::lock_guard lock(mutex_);
  stats_.seconds_waited += seconds;
}

void Pipeline::record_delivery(std::int64_t samples, std::int64_t skipped) {
  samples_delivered_ += samples;
  samples_skipped_ += skipped;
}

void Pipeline::record_sources(std::vector<SourceStats> sources) {
  const std::lock_guard lock(mutex_);
  std::swap(stats_.sources, sources);
}

void Pipeline::record_elsewhere(const FlowStats& work) {
  const std::lock_guard lock(mutex_);
  elsewhere_.samples_loaded += work.samples_loaded;
  for (const StageStats& stage : work.stages) {
    const auto known = std::ranges::find(elsewhere_.stages, stage.name, &StageStats::name);
    if (known == elsewhere_.stages.end()) {
      elsewhere_.stages.push_back(stage);
    } else {
      known->seconds += stage.seconds;
    }
  }
}

FlowStats Pipeline::stats() const {
  const std::lock_guard lock(mutex_);
  FlowStats stats = stats_;
  if (plan_.supplier) {  // The stages up to the collator only pass its items on.
    const auto batch_stages = stats_.stages.end() - std::ssize(batch_stages_.links());
    stats.stages = elsewhere_.stages;
    stats.stages.insert(stats.stages.end(), batch_stages, stats_.stages.end());
    stats.samples_loaded = elsewhere_.samples_loaded;
  }
  stats.samples_delivered = samples_delivered_;
  stats.samples_skipped = samples_skipped_;
  return stats;
}

}  // namespace stoker

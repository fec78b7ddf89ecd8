#include "data/plan/distant_source.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "base/stopwatch.h"
#include "base/threads/host.h"
#include "base/threads/wait_check.h"
#include "data/deferred.h"
#include "data/plan/plan.h"

namespace stoker {
namespace {

WaitCheck until_cancelled(const Context& context) {
  return WaitCheck([&context] {
    if (context.is_cancelled()) {
      throw Interrupted();
    }
  });
}

template <typename Get>
auto result_across(const Distance& distance, bool is_fetched_ahead, const Get& get) {
  decltype(get()) result;
  distance.run([&] { result = get(); }, is_fetched_ahead);
  return result;
}

}  // namespace

Sample DistantSource::read(std::int64_t index, Context& context) const {
  const WaitCheck check = until_cancelled(context);
  return result_across(*distance_, is_fetched_ahead(index),
                       [&] { return source_.read(index, context); });
}

std::vector<std::uint32_t> DistantSource::stored_lengths(const std::string& field) const {
  return result_across(*distance_, false, [&] { return source_.stored_lengths(field); });
}

Sample DistantSource::read_part(std::int64_t index, const std::string& field, std::int64_t begin,
                                std::int64_t end, Context& context) const {
  const WaitCheck check = until_cancelled(context);
  return result_across(*distance_, is_fetched_ahead(index),
                       [&] { return source_.read_part(index, field, begin, end, context); });
}

Sample DistantSource::glance(std::int64_t index, Context& context) const {
  const WaitCheck check = until_cancelled(context);
  const bool is_fetched = is_fetched_ahead(index);
  Sample sample =
      result_across(*distance_, is_fetched, [&] { return source_.glance(index, context); });
  for (Field& field : sample.fields()) {
    keep_deferred_at_distance(field, is_fetched);
  }
  return sample;
}

void DistantSource::keep_deferred_at_distance(Field& field, bool is_fetched) const {
  const auto* encoded = std::get_if<std::shared_ptr<const Encoded>>(&field.value);
  if (const auto inner = encoded ? std::dynamic_pointer_cast<const Deferred>(*encoded) : nullptr) {
    const auto read_file = [inner, is_fetched, distance = distance_,
                            are_read = are_deferred_read_] {
      *are_read = true;
      return result_across(*distance, is_fetched, [&] { return inner->file(); });
    };
    field.value = std::make_shared<Deferred>(read_file, inner->kind());
  }
}

std::string DistantSource::mark(std::string (Source::*method)() const) const {
  return result_across(*distance_, false, [&] { return (source_.*method)(); });
}

// A thread that loads may be ahead of the one that announces, so it finds out for itself.
bool DistantSource::is_fetched_ahead(std::int64_t index) const {
  if (fetchers_.use_count() == 1) {
    return false;
  }
  if (announces_ == Announces::unknown) {
    const bool has_announced = distance_->measure([&] { announce({&index, 1}); }) > 0;
    announces_ = has_announced ? Announces::yes : Announces::no;
  }
  return announces_ == Announces::yes;
}

void DistantSource::announce(std::span<const std::int64_t> indices) const {
  Reads reads;
  for (const std::int64_t index : indices) {
    add_reads_of({&source_, index, {}}, reads);
  }
  for (const auto& [part, own_indices] : reads.by_source()) {
    part->will_read_each(own_indices);
  }
}

void DistantSource::will_read_each(std::span<const std::int64_t> indices) const {
  const WaitCheck check([] { throw std::runtime_error("the hint was given up"); });
  distance_->warm([&] { announce(indices); });
}

void DistantSource::fetch(std::span<const std::int64_t> indices, bool takes_turns,
                          Distance::Fetching fetching, const Context& context) const {
  const WaitCheck check = until_cancelled(context);
  fetching.glances = fetching.glances && !*are_deferred_read_;
  // A source is told of samples in the order in which they are stored, so of a few at a time.
  const auto announce_in_turns = [&] {
    constexpr std::size_t most_turns = 16;
    constexpr std::size_t least_in_a_turn = 64;
    const std::size_t turns = takes_turns ? most_turns : 1;
    const std::size_t size = std::max(indices.size() / turns + 1, least_in_a_turn);
    for (std::size_t first = 0; first < indices.size(); first += size) {
      announce(indices.subspan(first, std::min(size, indices.size() - first)));
    }
  };
  distance_->fetch(announce_in_turns, fetching);
}

void DistantSource::fetch_parts(std::span<const LocatedPart> parts,
                                const Distance::Fetching& fetching, const Context& context) const {
  const WaitCheck check = until_cancelled(context);
  const auto announce_own = [&] {
    for (const LocatedPart& part : parts) {
      if (part.sample.source == this) {
        part.announce();
      }
    }
  };
  distance_->fetch(announce_own, fetching);
}

DistantSource::Sizes DistantSource::sizes(const Context& context) const {
  if (sample_bytes_ < 0) {
    const WaitCheck check = until_cancelled(context);
    sample_bytes_ = measure();
  }
  return {sample_bytes_, static_cast<double>(distance_->cache_bytes())};
}

// By the first samples, as many as can be had without delaying the first batch by much.
double DistantSource::measure() const {
  constexpr std::int64_t most_samples = 1024;
  const Stopwatch measuring;
  std::uint64_t bytes = 0;
  std::int64_t count = 0;
  while (count < std::min(size(), most_samples) && (count == 0 || measuring.seconds() < 0.2)) {
    std::vector<std::int64_t> indices(std::min<std::int64_t>(size() - count, 8));
    std::iota(indices.begin(), indices.end(), count);
    bytes += distance_->measure([&] { announce(indices); });
    count += std::ssize(indices);
  }
  return static_cast<double>(bytes) / std::max(static_cast<double>(count), 1.0);
}

DataFlow at_distance(const DataFlow& flow, std::shared_ptr<const Distance> distance) {
  Plan plan = Plan::of(flow);
  if (plan.source) {
    plan.source = std::make_shared<DistantSource>(plan.source, std::move(distance));
  }
  return plan.flow();
}

}  // namespace stoker

#include "data/executor/fetch_ahead.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <utility>

#include "base/encoding/text.h"
#include "base/lists.h"
#include "stoker/base/error.h"
#include "stoker/base/warning.h"

namespace stoker {
namespace {

constexpr double mebibyte = 1 << 20;
/// Enough to keep 64 connections busy with large ranges, twice over.
constexpr double longest_lead_bytes = 2048 * mebibyte;
constexpr double first_lead_bytes = 128 * mebibyte;
/// Bounds the memory that the lists of samples and requests take.
constexpr std::int64_t longest_lead_rows = 1 << 18;
constexpr std::int64_t surveyed_rows = 256;

void add_distant_sources(const Source* source,  // NOLINT(misc-no-recursion)
                         std::vector<const DistantSource*>& found) {
  if (const auto* distant = dynamic_cast<const DistantSource*>(source)) {
    if (!contains(found, distant)) {
      found.push_back(distant);
    }
  } else if (const auto* selection = dynamic_cast<const Selection*>(source)) {
    for (const SourcePointer& part : selection->parts()) {
      add_distant_sources(part.get(), found);
    }
  }
}

/// Whether the reads go back and forth over most of the distant sources, as after a shuffle.
bool are_scattered(const Reads& reads) {
  std::int64_t spanned = 0;
  std::int64_t all = 0;
  for (const auto& [source, indices] : reads.by_source()) {
    if (dynamic_cast<const DistantSource*>(source) != nullptr) {
      spanned += indices.back() + 1 - indices.front();
      all += source->size();
    }
  }
  std::map<const Source*, std::int64_t> last;
  std::size_t steps_back = 0;
  for (const Located& read : reads.samples) {
    steps_back += std::exchange(last[read.source], read.index) > read.index + reads.slack ? 1 : 0;
  }
  return 2 * spanned > all && 8 * steps_back > reads.samples.size();
}

/// Blocks of up to 8 MiB, of which at least 64 are mixed, in a quarter of the cache.
std::string shuffle_that_fits(const DistantSource::Sizes& sizes) {
  constexpr std::uint64_t lanes = 64;
  const auto samples_in = [&](double bytes) {
    return std::bit_floor(static_cast<std::uint64_t>(std::max(bytes / sizes.sample_bytes, 1.0)));
  };
  const std::uint64_t buffer =
      std::max(samples_in(std::min(sizes.cache_bytes / 4, 4096 * mebibyte)), lanes);
  return concat("shuffle(block=", std::min(samples_in(8 * mebibyte), buffer / lanes),
                ", lanes=", lanes, ", buffer=", buffer, ")");
}

/// Of several sources together, and how many samples they have.
std::pair<DistantSource::Sizes, double> sizes_of(const std::vector<const DistantSource*>& sources,
                                                 const Context& context) {
  double bytes = 0;
  double samples = 0;
  double cache_bytes = INFINITY;
  for (const DistantSource* source : sources) {
    const DistantSource::Sizes own = source->sizes(context);
    samples += static_cast<double>(source->size());
    bytes += static_cast<double>(source->size()) * own.sample_bytes;
    cache_bytes = std::min(cache_bytes, own.cache_bytes);
  }
  return {{std::max(bytes / std::max(samples, 1.0), 1.0), cache_bytes}, samples};
}

std::string bytes_text(double bytes) { return format_bytes(static_cast<std::int64_t>(bytes)); }

/// What keeps an order from streaming through the cache. Empty if nothing does.
std::string trouble_with(const Reads& reads, const DistantSource::Sizes& sizes,
                         double scattered_bytes, double row_bytes, int rank_count) {
  if (scattered_bytes > sizes.cache_bytes) {
    return concat("this order goes back and forth over about ", bytes_text(scattered_bytes),
                  " in object storage");
  }
  const double buffer_bytes = static_cast<double>(reads.mixed) * row_bytes;
  const bool is_shared_out = reads.has_lanes && rank_count > 1;
  return buffer_bytes > sizes.cache_bytes * (is_shared_out ? 1 : 0.5)
             ? concat("this shuffle's buffer is about ", bytes_text(buffer_bytes))
             : "";
}

}  // namespace

std::unique_ptr<FetchAhead> FetchAhead::start(const Plan& plan, std::uint64_t seed,
                                              const ReadOptions& options) {
  std::vector<const DistantSource*> sources;
  add_distant_sources(plan.source.get(), sources);
  return sources.empty() ? nullptr : std::make_unique<FetchAhead>(plan, seed, options, sources);
}

FetchAhead::FetchAhead(const Plan& plan, std::uint64_t seed, const ReadOptions& options,
                       std::vector<const DistantSource*> sources)
    : plan_(plan),
      seed_(seed),
      options_(options),
      sources_(std::move(sources)),
      enlistments_(list_of(sources_, &DistantSource::enlist_fetcher)),
      rows_in_the_making_((plan.depth() + 1) *
                          std::max<std::int64_t>(plan.step_size() / plan.rank_count, 1)),
      thread_([this] {
        try {
          run();
        } catch (...) {  // NOLINT(bugprone-empty-catch)
          // It was cancelled, or else the reads will meet the same trouble and report it.
        }
      }) {}

FetchAhead::~FetchAhead() {
  {
    const std::lock_guard lock(mutex_);
    cancelled_ = true;
  }
  has_room_.notify_one();
}

void FetchAhead::note_taken(std::int64_t rows) {
  const std::lock_guard lock(mutex_);
  taken_ += std::max<std::int64_t>(rows, 1);
  if (taken_ >= due_at_) {
    has_room_.notify_one();
  }
}

std::int64_t FetchAhead::lead_after(std::int64_t taken) const {
  return std::max(std::min(first_lead_ + (fills_gaps_ ? 4 : 1) * taken, longest_lead_),
                  2 * rows_in_the_making_);
}

// The first batches are asked for alone, and then ever larger portions, which merge better.
void FetchAhead::run() {
  survey();
  Chooser chooser = make_chooser(plan_, options_.start, Context({seed_}));
  Reads reads{.is_distant = true, .takes_blocks = takes_blocks_};
  std::int64_t ordered = 0;
  for (std::int64_t portion = rows_in_the_making_; !cancelled_;) {
    ordered += catch_up(chooser, ordered);
    const std::int64_t count = gather(chooser, portion, reads);
    order(reads);
    if (count < portion) {
      return;
    }
    ordered += count;
    std::unique_lock lock(mutex_);
    const std::int64_t lead = lead_after(taken_);
    portion = std::min(4 * portion, lead / (fills_gaps_ ? 2 : 4)) + 1;
    due_at_ = std::max<std::int64_t>(ordered + portion - lead, 1);
    has_room_.wait(lock, [&] { return cancelled_ || taken_ >= due_at_; });
  }
}

// On a busy machine the consumer may have overtaken this thread. What it has read since would be
// fetched again, and would push what is still to come out of a small cache.
std::int64_t FetchAhead::catch_up(Chooser& chooser, std::int64_t ordered) {
  std::unique_lock lock(mutex_);
  const std::int64_t behind = taken_ - ordered;
  lock.unlock();
  Reads passed;
  return gather(chooser, behind, passed);
}

Reads FetchAhead::first_reads() const {
  Chooser chooser = make_chooser(plan_, options_.start, Context({seed_}));
  Reads reads{.is_distant = true, .takes_blocks = takes_blocks_};
  gather(chooser, surveyed_rows, reads);
  return reads;
}

double FetchAhead::samples_in_a_row() const {
  if (plan_.row_length == 0) {
    return 1;
  }
  Chooser chooser = make_chooser(plan_, options_.start, Context({seed_}));
  Reads reads{.is_distant = true, .takes_blocks = false};
  const std::int64_t rows = std::max<std::int64_t>(gather(chooser, surveyed_rows, reads), 1);
  return std::max(static_cast<double>(reads.samples.size()) / static_cast<double>(rows), 1.0);
}

void FetchAhead::survey() {
  const auto [sizes, stored_samples] = sizes_of(sources_, Context({}, &cancelled_));
  const double samples_a_row = samples_in_a_row();
  const double row_bytes = samples_a_row * sizes.sample_bytes;
  Reads reads = first_reads();
  if (8 * reads.steps_back > surveyed_rows) {  // A later stage, such as mix, scatters the blocks.
    takes_blocks_ = false;
    reads = first_reads();
  }
  is_scattered_ = are_scattered(reads);
  const double epoch_samples = samples_a_row * static_cast<double>(plan_.source->size());
  const double samples_left =
      static_cast<double>(options_.end_epoch.value_or(INT64_MAX) - options_.start.epoch) *
          epoch_samples -
      samples_a_row * static_cast<double>(options_.start.sample);
  streams_ = std::min(stored_samples, samples_left) * sizes.sample_bytes > 0.9 * sizes.cache_bytes;
  fills_gaps_ = is_scattered_ && !streams_ && !reads.has_lanes && samples_left > stored_samples / 2;

  // The ranks of a machine may share the cache.
  const double room = sizes.cache_bytes / 4 / plan_.rank_count;
  const auto rows_in = [&](double bytes) {
    return static_cast<std::int64_t>(
        std::min(bytes / row_bytes, longest_lead_rows / samples_a_row));
  };
  longest_lead_ = rows_in(fills_gaps_ ? room : std::min(room, longest_lead_bytes));
  first_lead_ = rows_in(fills_gaps_ ? 4 * first_lead_bytes : first_lead_bytes);
  // Samples of a MiB are worth a request each.
  const double scattered_bytes = is_scattered_ && sizes.sample_bytes < mebibyte
                                     ? std::min(stored_samples, epoch_samples) * sizes.sample_bytes
                                     : 0;
  const std::string trouble =
      streams_ ? trouble_with(reads, sizes, scattered_bytes, row_bytes, plan_.rank_count) : "";
  // Whole blocks would then be gone before most of their samples are due.
  takes_blocks_ = takes_blocks_ && trouble.empty();
  if (!trouble.empty() && !reads.glances && sources_[0]->is_first_warning()) {
    warn(
        concat(trouble, ", which is too much for a cache of ", bytes_text(sizes.cache_bytes),
               ", so samples will be fetched one by one in every epoch; use a larger Cache, or ",
               shuffle_that_fits(sizes),
               reads.mixed > 0 && is_scattered_ ? " as the only stage that reorders samples" : ""));
  }
}

std::int64_t FetchAhead::gather(Chooser& chooser, std::int64_t rows, Reads& reads) const {
  std::int64_t count = 0;
  while (count < rows && !cancelled_) {
    const std::optional<Choice> item = chooser();
    if (item && item->start.epoch >= options_.end_epoch.value_or(INT64_MAX)) {
      break;
    }
    // An epoch's end counts too, or epochs without items would go by for ever.
    count += item ? std::max<std::int64_t>(item->rows, 1) : 1;
    if (item) {
      add_reads_of(plan_, seed_, *item, reads);
    }
  }
  return count;
}

void FetchAhead::order(Reads& reads) const {
  // Blocks go at once, since each turn would wait for the indices of other shards.
  const bool takes_turns = is_scattered_ && reads.mixed == 0;
  for (const auto& [source, indices] : takes_turns ? reads.as_asked() : reads.by_source()) {
    if (const auto* distant = dynamic_cast<const DistantSource*>(source)) {
      distant->fetch(indices, takes_turns, {lifetime_, reads.glances, streams_, fills_gaps_},
                     Context({}, &cancelled_));
    }
  }
  for (std::size_t at = 0; at < sources_.size() && !reads.parts.empty(); ++at) {
    sources_[at]->fetch_parts(reads.parts, {lifetime_, false, streams_}, Context({}, &cancelled_));
  }
  reads.samples.clear();
  reads.parts.clear();
}

}  // namespace stoker

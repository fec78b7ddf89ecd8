#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>

#include "data/distance.h"
#include "data/plan/selection.h"

namespace stoker {

/// Has all that a source does happen across a Distance. Its samples and marks stay the same.
class DistantSource final : public Selection {
 public:
  struct Sizes {
    /// An estimate of the mean.
    double sample_bytes = 0;
    double cache_bytes = 0;
  };

  DistantSource(const SourcePointer& source, std::shared_ptr<const Distance> distance)
      : Selection(source, ""), source_(*source), distance_(std::move(distance)) {}

  Sample read(std::int64_t index, Context& context) const override;
  Sample glance(std::int64_t index, Context& context) const override;
  std::vector<std::uint32_t> stored_lengths(const std::string& field) const override;
  Sample read_part(std::int64_t index, const std::string& field, std::int64_t begin,
                   std::int64_t end, Context& context) const override;
  std::string fingerprint() const override { return mark(&Source::fingerprint); }
  std::string contents_hash() const override { return mark(&Source::contents_hash); }
  std::string stamp() const override { return mark(&Source::stamp); }

  void add_reads(std::int64_t index, const RandomKey& key, Reads& reads) const override {
    reads.samples.push_back({this, index, key});
  }
  /// These two come from the threads that load, which must not wait for the network over a hint.
  void will_read(std::int64_t /*begin*/, std::int64_t /*end*/) const override {}
  void will_read_each(std::span<const std::int64_t> indices) const override;

  /// To be held by whoever calls `fetch` for the samples that will be read.
  std::shared_ptr<const void> enlist_fetcher() const { return fetchers_; }

  /// These two may wait for it, until `context` is cancelled. With `takes_turns`, the first indices
  /// come first, and otherwise all come in the order in which they are stored.
  Sizes sizes(const Context& context) const;
  void fetch(std::span<const std::int64_t> indices, bool takes_turns, Distance::Fetching fetching,
             const Context& context) const;
  /// The same for those of the parts that are of its own samples.
  void fetch_parts(std::span<const LocatedPart> parts, const Distance::Fetching& fetching,
                   const Context& context) const;

  /// True the first time only, so that a warning about this source is given once.
  bool is_first_warning() const { return !has_warned_.exchange(true); }

 private:
  /// Whether the source says what it will read. One that does not is left to be scanned.
  enum class Announces : std::uint8_t { unknown, no, yes };

  bool is_fetched_ahead(std::int64_t index) const;
  std::string mark(std::string (Source::*method)() const) const;
  void announce(std::span<const std::int64_t> indices) const;
  void keep_deferred_at_distance(Field& field, bool is_fetched) const;
  double measure() const;

  const Source& source_;
  std::shared_ptr<const Distance> distance_;
  /// Whether an image that a glance had put off was read after all, as the next ones will be.
  std::shared_ptr<std::atomic<bool>> are_deferred_read_ = std::make_shared<std::atomic<bool>>();
  std::shared_ptr<const void> fetchers_ = std::make_shared<char>();
  mutable std::atomic<Announces> announces_ = Announces::unknown;
  mutable std::atomic<double> sample_bytes_ = -1;
  mutable std::atomic<bool> has_warned_ = false;
};

}  // namespace stoker

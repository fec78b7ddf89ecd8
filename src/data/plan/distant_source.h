#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "data/plan/selection.h"

namespace stoker {

/// Stands before a source in object storage, where a sample that was not asked for ahead
/// takes a round trip.
class DistantSource : public Selection {
 public:
  explicit DistantSource(const SourcePointer& source) : Selection(source, "") {}

  void add_reads(std::int64_t index, const RandomKey& key, Reads& reads) const final {
    reads.samples.push_back({this, index, key});
  }
  /// Runs are announced for a disk, by the threads that load.
  void will_read(std::int64_t /*begin*/, std::int64_t /*end*/) const final {}

  struct Sizes {
    /// An estimate of the mean.
    double sample_bytes = 0;
    double cache_bytes = 0;
  };

  struct Order {
    /// Rising.
    std::span<const std::int64_t> indices;
    /// What has not come by the time this expires is given up.
    std::weak_ptr<const void> wanted_by;
    /// The samples will only be glanced at.
    bool glances = false;
    /// More will be read than the cache holds, so its older part is about to go.
    bool streams = false;
    /// What lies between samples is going to be read too, so short gaps may come along.
    bool fills_gaps = false;
  };

  /// Both may wait for the network, until `context` is cancelled.
  virtual Sizes sizes(const Context& context) const = 0;
  /// Starts bringing samples into the cache.
  virtual void fetch(const Order& order, const Context& context) const = 0;

  /// True the first time only, so that a warning about this source is given once.
  virtual bool is_first_warning() const = 0;
};

}  // namespace stoker

#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <unordered_set>
#include <vector>

#include "stoker/data/source.h"

/// Stages that choose samples of a source are sources themselves: each maps an index, in O(1), to
/// one of another source, by the seed and epoch in the context.
namespace stoker {

using SourcePointer = std::shared_ptr<const Source>;

/// Where a sample comes from, and the key to read it with. Without a source it is a hole.
struct Located {
  const Source* source = nullptr;
  std::int64_t index = 0;
  RandomKey key;
};

/// The stored samples that are worth fetching before some samples are read.
struct Reads {
  /// The indices that each source is asked for, in rising order.
  std::map<const Source*, std::vector<std::int64_t>> by_source() const;
  /// Whether no block of this name has been added lately.
  bool is_new_block(std::uint64_t name);

  /// They are for object storage.
  bool is_distant = false;
  /// A shuffle's blocks come whole.
  bool takes_blocks = is_distant;
  std::vector<Located> samples = {};
  /// What the stages on the way say of themselves: that they only glance at the samples, and how
  /// many a shuffle of blocks mixes.
  bool glances = false;
  std::int64_t mixed = 0;
  bool has_lanes = false;
  /// How often such a shuffle was asked for an earlier position than the last time.
  std::int64_t last_position = 0;
  std::int64_t steps_back = 0;
  /// The newer half comes first.
  std::array<std::unordered_set<std::uint64_t>, 2> blocks = {};
};

class Selection : public Source {
 public:
  using Locate = std::function<Located(std::int64_t index, const RandomKey& key)>;

  /// `variation` tells it from its parts and from other selections of them.
  Selection(std::vector<SourcePointer> parts, std::int64_t size, std::string variation,
            Locate locate);
  /// All samples of `source`, as they are.
  Selection(const SourcePointer& source, std::string variation);

  Located locate(std::int64_t index, const RandomKey& key) const { return locate_(index, key); }
  const std::vector<SourcePointer>& parts() const { return parts_; }
  /// Adds those of sample `index`.
  virtual void add_reads(std::int64_t index, const RandomKey& key, Reads& reads) const;

  std::int64_t size() const override { return size_; }
  Sample read(std::int64_t index, Context& context) const override;
  Sample glance(std::int64_t index, Context& context) const override;
  void will_read(std::int64_t begin, std::int64_t end) const override;
  /// Those of the first part that has any.
  std::vector<std::string> classes() const override;
  std::string fingerprint() const override { return varied(&Source::fingerprint); }
  std::string stamp() const override { return varied(&Source::stamp); }
  std::string contents_hash() const override;
  int threads_needed() const override;
  Affinity affinity() const override;
  std::shared_ptr<void> start() const override;

 private:
  std::string varied(std::string (Source::*mark)() const) const;

  std::vector<SourcePointer> parts_;
  std::int64_t size_;
  std::string variation_;
  Locate locate_;
};

/// Follows a sample through all selections, to the source that holds it.
Located origin_of(Located sample);

/// The same as `Selection::add_reads`, for a sample of any source.
void add_reads_of(const Located& sample, Reads& reads);

/// Rethrows the exception being handled, naming the sample's place.
[[noreturn]] void rethrow_at_sample(const Located& sample, const std::string& file_name = {});

/// Sample `index` of an epoch that takes `per_epoch` samples from the endless run of the source's
/// own epochs, going on where the epoch before has ended.
inline Located in_cycle(const Source& source, std::int64_t per_epoch, std::int64_t index,
                        RandomKey key) {
  const __int128_t taken = static_cast<__int128_t>(key.epoch) * per_epoch + index;
  key.epoch = static_cast<std::int64_t>(taken / source.size() % (INT64_MAX / 2));
  return {&source, static_cast<std::int64_t>(taken % source.size()), key};
}

/// The same samples in the order in which they are stored. The source must not reorder them by the
/// epoch.
SourcePointer in_stored_order(const SourcePointer& source);

/// The samples at these indices.
SourcePointer listed(const SourcePointer& source, std::vector<std::int64_t> indices);

/// Changes each sample as it is read, leaving its images encoded.
SourcePointer edited(const SourcePointer& source, std::string variation,
                     std::vector<std::string> classes, std::function<void(Sample&)> edit);

}  // namespace stoker

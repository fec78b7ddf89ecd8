#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "data/executor/chooser.h"
#include "data/executor/fetch_ahead.h"

namespace stoker {

/// Whether this thread has made the system fetch anything from a disk since it last asked.
bool has_used_disk();

/// Tells sources which samples will be read soon, for as long as reading them takes the disk, so
/// that the disk works on many at once and no thread waits for it. While all is in the page cache
/// it does nothing. For object storage it keeps a FetchAhead going.
class ReadAhead {
 public:
  /// `plan` must have its order settled, and outlive this. Over a stream it never does anything.
  ReadAhead(const Plan& plan, std::uint64_t seed, const ReadOptions& options);

  /// These two are for the consumer. It reports whether each item has used the disk, by reading or
  /// by announcing, and asks of each new one which items should be announced with it.
  /// `depth` items may be in the making at once.
  void note(const Choice& item, bool used_disk);
  std::vector<Choice> choose_with(const Choice& newest, int depth);

  /// Any thread may call it. It throws nothing, since the reads will report any trouble.
  void announce(const std::vector<Choice>& items) const;

 private:
  const Plan& plan_;
  std::uint64_t seed_;
  std::int64_t end_epoch_;
  /// How many more rows may go by without the disk before the cache counts as warm.
  std::int64_t patience_ = 0;
  /// Stands `lead_` rows past the newest item. Null while the cache is warm.
  Chooser chooser_;
  std::int64_t lead_ = 0;
  std::unique_ptr<FetchAhead> fetch_ahead_;
};

}  // namespace stoker

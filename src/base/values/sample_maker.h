#pragma once

#include <cstddef>
#include <string_view>

#include "stoker/base/sample.h"

namespace stoker {

/// Makes a sample out of one that this thread has recycled, whose list of fields and names it
/// writes over. A source that reads with it allocates nothing for them.
class SampleMaker {
 public:
  SampleMaker();

  /// The caller sees to it that names differ. Throws as the constructor of Field does.
  void add(std::string_view name, Field::Value value, Kind kind,
           Container container = Container::none);
  void set_origin(std::string_view origin) { sample_.set_origin(origin); }
  std::size_t field_count() const { return field_count_; }

  /// Call once, at the end.
  Sample finish();

 private:
  Sample sample_;
  std::size_t field_count_ = 0;
};

/// Drops a sample's values, and keeps the rest of its memory for this thread's next SampleMaker.
/// A thread keeps no more than it has made, so one that only finishes others' samples keeps none.
void recycle(Sample sample);

}  // namespace stoker

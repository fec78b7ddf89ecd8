#pragma once

#include <string_view>
#include <unordered_map>

#include "stoker/base/sample.h"

namespace stoker {

/// As `Sample::field`, and quick if the field is at that place, as in another sample of its kind.
inline const Field& field_near(const Sample& sample, std::size_t place, std::string_view name) {
  const std::vector<Field>& fields = sample.fields();
  return place < fields.size() && fields[place].name == name ? fields[place] : sample.field(name);
}

/// For looking up many fields of one sample, which in a wide table would take quadratic time. The
/// sample's fields must keep their names and places meanwhile.
class FieldFinder {
 public:
  explicit FieldFinder(const Sample& sample) : sample_(sample) {}

  /// As `Sample::find`.
  const Field* find(std::string_view name) {
    constexpr std::size_t few = 16;
    const std::vector<Field>& fields = sample_.fields();
    if (fields.size() <= few) {
      return sample_.find(name);
    }
    // Names are mostly asked for in their order.
    if (next_ < fields.size() && fields[next_].name == name) {
      return &fields[next_++];
    }
    for (std::size_t place = places_.size(); place < fields.size(); ++place) {
      places_.emplace(fields[place].name, place);
    }
    const auto found = places_.find(name);
    return found == places_.end() ? nullptr : &fields[(next_ = found->second + 1) - 1];
  }

  /// As `Sample::field`.
  const Field& field(std::string_view name) {
    const Field* found = find(name);
    return found == nullptr ? sample_.field(name) : *found;
  }

 private:
  const Sample& sample_;
  std::size_t next_ = 0;
  std::unordered_map<std::string_view, std::size_t> places_;
};

}  // namespace stoker

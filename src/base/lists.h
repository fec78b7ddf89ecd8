#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <type_traits>
#include <vector>

/// Small algorithms on whole ranges, which C++20's library lacks.
namespace stoker {

template <typename Range, typename Function>
using ResultFor = std::remove_cvref_t<
    std::invoke_result_t<const Function&, std::ranges::range_reference_t<const Range>>>;

template <typename Range, typename T, typename Projection = std::identity>
bool contains(const Range& range, const T& value, Projection projection = {}) {
  return std::ranges::find(range, value, projection) != std::ranges::end(range);
}

/// What `function`, which may be a pointer to a member, gives for each element, in their order.
template <typename Range, typename Function = std::identity>
auto list_of(const Range& range, const Function& function = {}) {
  std::vector<ResultFor<Range, Function>> results;
  results.reserve(std::ranges::size(range));
  for (const auto& element : range) {
    results.push_back(std::invoke(function, element));
  }
  return results;
}

/// The same, added up from the first to the last.
template <typename Range, typename Function = std::identity>
auto sum_of(const Range& range, const Function& function = {}) {
  ResultFor<Range, Function> sum{};
  for (const auto& element : range) {
    sum += std::invoke(function, element);
  }
  return sum;
}

template <typename T, typename Range>
void append_all(std::vector<T>& list, const Range& more) {
  list.insert(list.end(), more.begin(), more.end());
}

/// The part that holds `index`, given the index at which each part starts.
inline std::size_t part_at(const std::vector<std::int64_t>& starts, std::int64_t index) {
  return std::ranges::upper_bound(starts, index) - starts.begin() - 1;
}

}  // namespace stoker

#include "group/mixing.h"

#include <algorithm>
#include <numeric>

#include "base/lists.h"
#include "base/numbers.h"
#include "stoker/group/sync.h"

namespace stoker {
namespace {

/// `to - from`, but 0 for equal infinities.
template <typename T>
T change(T from, T to) {
  return from == to ? 0 : to - from;
}

/// `base + share * (to - from)`
Array moved(const Array& base, const Array& from, const Array& to, double share) {
  Array result = base.copy();
  const auto move = [&]<typename T>(std::span<T> values) {
    const std::span<T> starts = from.values<T>();
    const std::span<T> ends = to.values<T>();
    for (std::size_t at = 0; at < values.size(); ++at) {
      values[at] += static_cast<T>(share) * change(starts[at], ends[at]);
    }
  };
  base.dtype() == DType::float64 ? move(result.values<double>()) : move(result.values<float>());
  return result;
}

/// Averages the weights whose sums are taken in T, all in one message.
template <typename T>
void average_in(Group& group, Weights& weights, const Weights& start, double share) {
  Weights chosen = weights;
  std::erase_if(chosen, [](const auto& entry) {
    return std::max(entry.second.dtype(), DType::float32) != dtype_of<T>() ||
           !is_floating(entry.second.dtype());
  });
  const std::int64_t count =
      sum_of(chosen, [](const auto& entry) { return entry.second.shape().element_count(); });
  if (count == 0) {
    return;
  }
  const Array changes(ArrayType{dtype_of<T>(), {count}});
  T* next = changes.values<T>().data();
  for (const auto& [name, array] : chosen) {
    const Array from = widened(start.at(name));
    const Array to = widened(array);
    const auto own_part = [&](T old, T now) { return static_cast<T>(share) * change(old, now); };
    next = std::ranges::transform(from.values<T>(), to.values<T>(), next, own_part).out;
  }
  group.all_reduce(changes);
  next = changes.values<T>().data();
  for (const auto& [name, array] : chosen) {
    const Array mean = widened(start.at(name)).copy();
    for (T& value : mean.values<T>()) {
      value += *next++;
    }
    weights[name] = narrowed(mean, array.dtype());
  }
}

void take_whole_numbers(Group& group, Weights& weights, int root) {
  std::vector<std::uint8_t> bytes;
  for (const auto& [name, array] : weights) {
    if (!is_floating(array.dtype())) {
      append_all(bytes, array.bytes());
    }
  }
  if (bytes.empty()) {
    return;
  }
  const Array all = Array::of(bytes);
  group.broadcast(all, root);
  const std::uint8_t* next = all.data();
  for (auto& [name, array] : weights) {
    if (!is_floating(array.dtype())) {
      array = Array::from_bytes(array.type(), next, array.bytes().size());
      next += array.bytes().size();
    }
  }
}

}  // namespace

Weights copy_of(Weights weights) {
  for (auto& [name, array] : weights) {
    array = array.copy();
  }
  return weights;
}

Weights average_weights(Group& group, const Weights& own, const Weights& start,
                        const std::vector<double>& samples) {
  const double share = samples[group.rank()] / std::reduce(samples.begin(), samples.end());
  const auto first = std::ranges::find_if(samples, [](double count) { return count > 0; });
  Weights mean = own;
  average_in<float>(group, mean, start, share);
  average_in<double>(group, mean, start, share);
  take_whole_numbers(group, mean, static_cast<int>(first - samples.begin()));
  return mean;
}

Array combine_mean(const Pushed& parameter) {
  return moved(parameter.current, parameter.current, parameter.pushed, 1.0 / parameter.workers);
}

Array combine_delta(const Pushed& parameter) {
  return moved(parameter.current, parameter.pulled, parameter.pushed, 1);
}

}  // namespace stoker

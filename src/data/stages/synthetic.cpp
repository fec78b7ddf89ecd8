#include <cmath>
#include <utility>

#include "base/checks.h"
#include "base/encoding/checksum.h"
#include "base/small_draws.h"
#include "base/values/elements.h"
#include "stoker/data/data_flow.h"

namespace stoker {
namespace {

Array noise(const Noise& field, Random& random) {
  Array array({field.dtype, field.shape});
  with_element_type(field.dtype, [&]<typename T>(T /*zero*/) {
    const double range = field.high - field.low;
    const bool is_fine = range > 256 && !std::is_floating_point_v<T>;
    SmallDraws draws(random);
    for (T& value : array.values<T>()) {
      const double drawn = field.low + range * (is_fine ? random.uniform() : draws.uniform());
      value = static_cast<T>(std::is_floating_point_v<T> ? drawn : std::floor(drawn));
    }
  });
  return array;
}

class Synthetic final : public Source {
 public:
  Synthetic(std::int64_t size, std::vector<Noise> fields)
      : size_(size), fields_(std::move(fields)) {}

  std::int64_t size() const override { return size_; }

  Sample read(std::int64_t index, Context& /*context*/) const override {
    Sample sample;
    Random random({0, RandomUse::source, 0, index});
    for (const Noise& field : fields_) {
      sample.set({field.name, noise(field, random)});
    }
    return sample;
  }

  std::string fingerprint() const override {
    Hasher hasher;
    hasher.add(size_);
    for (const auto& [name, shape, dtype, low, high] : fields_) {
      hasher.add(concat(name, shape, name_of(dtype), low, " ", high));
    }
    return hasher.hex();
  }

 private:
  std::int64_t size_;
  std::vector<Noise> fields_;
};

void check(const Noise& field) {
  if (!(field.low <= field.high) || !std::isfinite(field.high - field.low)) {
    throw UsageError("expected finite bounds with low <= high, got ", field.low, " and ",
                     field.high);
  }
  const Array probe({field.dtype, {}});
  with_element_type(field.dtype, [](auto /*zero*/) {});
  fill(probe, field.low);
  fill(probe, is_floating(field.dtype) ? field.high : std::max(field.high - 1, field.low));
}

}  // namespace

DataFlow synthetic(std::int64_t size, const std::vector<Noise>& fields) {
  check_at_least("synthetic: the size", size, 0);
  check_at_least("synthetic: the number of fields", std::ssize(fields), 1);
  for (const Noise& field : fields) {
    with_place("synthetic: field '" + field.name + "'", [&] { check(field); });
  }
  return DataFlow(std::make_shared<Synthetic>(size, fields));
}

}  // namespace stoker

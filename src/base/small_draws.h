#pragma once

#include <cstdint>

#include "stoker/base/random.h"

namespace stoker {

/// Makes four numbers of 16 bits out of each draw, for noise, which needs very many.
class SmallDraws {
 public:
  static constexpr int range = 1 << 16;

  explicit SmallDraws(Random& random) : random_(random) {}

  std::uint16_t operator()() {
    bits_ = count_++ % 4 == 0 ? random_.bits() : bits_ >> 16;
    return static_cast<std::uint16_t>(bits_);
  }
  /// Between 0 and 1.
  double uniform() { return ((*this)() + 0.5) / range; }

 private:
  Random& random_;
  std::uint64_t bits_ = 0;
  std::uint64_t count_ = 0;
};

}  // namespace stoker

#include "image/codecs/coefficients/group.h"

#include <algorithm>
#include <climits>
#include <functional>
#include <numeric>

namespace stoker::image::coefficients {
namespace {

/// The fields of the word that starts a group. The first DC coefficient has its top 11 bits.
constexpr int unary_size_bits = 11;
constexpr int low_size_bits = 10;
constexpr int dc_shift = unary_size_bits + low_size_bits;

using Slice = std::array<std::uint16_t, group_lanes>;

/// 0, -1, 1, -2 and so on become 0, 1, 2, 3.
std::uint16_t without_sign(int value) { return (2 * value) ^ (value >> 31); }

bool is_zero(const Slice& slice) {
  return std::reduce(slice.begin(), slice.end(), 0, std::bit_or()) == 0;
}

/// Collects bits, from the lowest of each byte on.
class BitWriter {
 public:
  /// Up to 56 at a time.
  void put(std::uint64_t bits, unsigned count) {
    pending_ |= bits << pending_count_;
    pending_count_ += count;
    std::memcpy(&bytes_[size_], &pending_, sizeof(pending_));
    size_ += pending_count_ / 8;
    pending_ >>= pending_count_ / 8 * 8;
    pending_count_ %= 8;
  }

  void put_unary(unsigned zeros) {
    for (; zeros >= 48; zeros -= 48) {
      put(0, 48);
    }
    put(std::uint64_t{1} << zeros, zeros + 1);
  }

  Bytes bytes() const { return {bytes_.data(), size_ + (pending_count_ > 0 ? 1 : 0)}; }

 private:
  std::array<std::uint8_t, Group::max_unary_size + sizeof(std::uint64_t)> bytes_;
  std::size_t size_ = 0;
  std::uint64_t pending_ = 0;
  unsigned pending_count_ = 0;
};

Slice slice_at(const GroupValues& values, int index) {
  const auto& lanes = values.slices[zigzag[index]];
  Slice slice{};
  if (index > 0) {
    std::ranges::transform(lanes, slice.begin(), without_sign);
    return slice;
  }
  for (int lane = 1; lane < group_lanes; ++lane) {
    slice[lane] = without_sign(lanes[lane] - lanes[predictor_of(lane)]);
  }
  return slice;
}

/// The mode that takes the fewest bits, with those that name it. The last mode bounds what that can
/// be, which keeps quotients below 256 and a group's unary codes within their limit.
int best_mode(const Slice& slice, int previous) {
  int best = 0;
  int fewest = is_zero(slice) ? without_sign(-previous) : INT_MAX;
  for (int mode = 1; mode <= last_mode && mode * group_lanes < fewest; ++mode) {
    std::uint16_t quotients = 0;
    for (const std::uint16_t value : slice) {
      quotients += value >> (mode - 1);
    }
    if (const int bits = without_sign(mode - previous) + mode * group_lanes + quotients;
        bits < fewest) {
      best = mode;
      fewest = bits;
    }
  }
  return best;
}

void write_slice(const Slice& slice, unsigned low_count, BitWriter& unary, BitWriter& low_bits) {
  for (const std::uint16_t value : slice) {
    unary.put_unary(value >> low_count);
  }
  for (int first = 0; low_count > 0 && first < group_lanes; first += 4) {
    std::uint64_t bits = 0;
    for (int lane = first + 3; lane >= first; --lane) {
      bits = bits << low_count | (slice[lane] & ((1U << low_count) - 1));
    }
    low_bits.put(bits, 4 * low_count);
  }
}

}  // namespace

std::optional<Group> take_group(Bytes& rest) {
  if (rest.size() < Group::header_size) {
    return std::nullopt;
  }
  const auto word = load<std::int32_t>(rest.data());
  const int slice_count = rest[sizeof(word)];
  const std::size_t unary_size = word & ((1 << unary_size_bits) - 1);
  const std::size_t low_size =
      std::size_t{2} * (word >> unary_size_bits & ((1 << low_size_bits) - 1));
  const Bytes body = rest.subspan(Group::header_size);
  if (slice_count > block_size || unary_size + low_size > body.size()) {
    return std::nullopt;
  }
  rest = body.subspan(unary_size + low_size);
  return Group{slice_count, word >> dc_shift, body.first(unary_size),
               body.subspan(unary_size, low_size)};
}

void write_group(const GroupValues& values, std::vector<std::uint8_t>& output) {
  std::array<Slice, block_size> slices;
  int count = 0;
  for (int index = 0; index < block_size; ++index) {
    slices[index] = slice_at(values, index);
    count = is_zero(slices[index]) ? count : index + 1;
  }
  BitWriter unary;
  BitWriter low_bits;
  std::array<int, block_size> modes{};
  for (int index = 0, previous = mode_before_first; index < count; previous = modes[index++]) {
    modes[index] = best_mode(slices[index], previous);
    unary.put_unary(without_sign(modes[index] - previous));
  }
  for (int index = 0; index < count; ++index) {
    if (modes[index] > 0) {
      write_slice(slices[index], modes[index] - 1, unary, low_bits);
    }
  }
  const std::uint32_t word = unary.bytes().size() | low_bits.bytes().size() / 2 << unary_size_bits |
                             static_cast<std::uint32_t>(values.slices[0][0]) << dc_shift;
  const auto count_byte = static_cast<std::uint8_t>(count);
  for (const Bytes part :
       {memory_of(&word), memory_of(&count_byte), unary.bytes(), low_bits.bytes()}) {
    output.insert(output.end(), part.begin(), part.end());
  }
}

}  // namespace stoker::image::coefficients

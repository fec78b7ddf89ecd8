#include "train/checkpoint/saving/staging.h"

#include <algorithm>

#include "base/memory/buffer_pool.h"
#include "base/numbers.h"
#include "base/threads/spreading.h"
#include "train/checkpoint/arrays/held_state.h"

namespace stoker {
namespace {

constexpr std::size_t staging_alignment = 64;
constexpr std::size_t bytes_per_copy = std::size_t{32} << 20;

std::size_t staged_size(const HeldArray& array) {
  return array.fetch_pinned
             ? 0
             : divide_up(array.type.byte_size(), staging_alignment) * staging_alignment;
}

struct PlannedCopy {
  Array source;
  Array target;
};

void make_copies(const std::vector<PlannedCopy>& copies, std::size_t bytes) {
  std::vector<std::pair<Bytes, std::uint8_t*>> pieces;
  for (const auto& [source, target] : copies) {
    const Bytes all = source.bytes();
    for (std::size_t done = 0; done < all.size(); done += bytes_per_copy) {
      pieces.emplace_back(all.subspan(done, std::min(bytes_per_copy, all.size() - done)),
                          target.data() + done);
    }
  }
  spread_over_cores(pieces.size(), bytes, [&](std::size_t index) {
    std::ranges::copy(pieces[index].first, pieces[index].second);
  });
}

Array fetch_as_stated(const std::string& name, const HeldArray& array) {
  Array fetched = array.fetch_pinned ? array.fetch_pinned() : array.fetch();
  if (fetched.type() != array.type) {
    throw UsageError("expected the learner's '", name, "' to be ", array.type, ", got ",
                     fetched.type());
  }
  return fetched;
}

}  // namespace

std::map<std::string, NamedArrays> Staging::copy(const std::map<std::string, HeldArrays>& sets) {
  pinned_.clear();
  std::size_t size = 0;
  for (const auto& [set, arrays] : sets) {
    for (const auto& entry : arrays) {
      size += staged_size(entry.second);
    }
  }
  if (size > buffer_.bytes().size()) {
    buffer_ = {};
    // With room for what varies a little. Pages that are never touched take no memory.
    buffer_ = BufferPool(0).allocate(byte_type(size + size / 16));
  }
  std::map<std::string, NamedArrays> copies;
  std::vector<PlannedCopy> planned;
  std::size_t offset = 0;
  for (const auto& [set, arrays] : sets) {
    NamedArrays& staged = copies[set];
    for (const auto& [name, array] : arrays) {
      const Array fetched = fetch_as_stated(name, array);
      if (array.fetch_pinned) {
        staged[name] = pinned_.emplace_back(fetched);
      } else {
        staged[name] = buffer_.view(array.type, offset);
        planned.push_back({fetched, staged[name]});
        offset += staged_size(array);
      }
    }
  }
  make_copies(planned, size);
  return copies;
}

}  // namespace stoker

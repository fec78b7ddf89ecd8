#include "stoker/base/array.h"

#include <algorithm>
#include <bit>
#include <ostream>
#include <utility>

#include <numeric>
#include "base/memory/recycling.h"
#include "base/memory/sanitizer.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

static_assert(std::endian::native == std::endian::little, "files are read as they lie in memory");

struct DTypeFacts {
  std::string_view name;
  std::size_t size;
};

constexpr std::array<DTypeFacts, 13> dtype_facts = {{{"bool", 1},
                                                     {"uint8", 1},
                                                     {"int8", 1},
                                                     {"uint16", 2},
                                                     {"int16", 2},
                                                     {"uint32", 4},
                                                     {"int32", 4},
                                                     {"uint64", 8},
                                                     {"int64", 8},
                                                     {"float16", 2},
                                                     {"bfloat16", 2},
                                                     {"float32", 4},
                                                     {"float64", 8}}};

const DTypeFacts& facts_of(DType dtype) {
  const auto number = static_cast<std::size_t>(dtype);
  if (number < 1 || number > dtype_facts.size()) {
    throw DataError("unknown element type ", number);
  }
  return dtype_facts[number - 1];
}

void check_layout(const ArrayType& type) {
  if (type.layout == Layout::channels_last && type.shape.rank() < 3) {
    throw UsageError("channels-last memory needs three axes or more, not ", type.shape);
  }
}

}  // namespace

std::size_t size_of(DType dtype) { return facts_of(dtype).size; }

std::string_view name_of(DType dtype) { return facts_of(dtype).name; }

Shape::Shape(std::span<const std::int64_t> extents) : rank_(extents.size()) {
  if (rank_ > max_rank) {
    throw DataError("an array has at most ", max_rank, " axes, not ", rank_);
  }
  std::ranges::copy(extents, extents_.begin());
  // Bounded so that no byte count computed from a shape overflows.
  std::int64_t count = 1;
  for (const std::int64_t extent : extents) {
    if (extent < 0 || __builtin_mul_overflow(count, std::max<std::int64_t>(extent, 1), &count) ||
        count > (std::int64_t{1} << 56)) {
      throw DataError("invalid array shape ", *this,
                      ": expected extents of at least 0, and at most 2^56 elements");
    }
  }
}

std::int64_t Shape::element_count() const {
  return std::accumulate(extents().begin(), extents().end(), std::int64_t{1}, std::multiplies());
}

Shape Shape::stacked(std::int64_t count) const {
  std::array<std::int64_t, max_rank + 1> longer{count};
  std::ranges::copy(extents(), longer.begin() + 1);
  return Shape(std::span<const std::int64_t>(longer.data(), rank_ + 1));
}

std::size_t ArrayType::byte_size() const { return shape.element_count() * size_of(dtype); }

ArrayType byte_type(std::size_t size) { return {DType::uint8, {static_cast<std::int64_t>(size)}}; }

std::ostream& operator<<(std::ostream& stream, const Shape& shape) {
  stream << '[';
  for (std::size_t axis = 0; axis < shape.rank(); ++axis) {
    stream << (axis == 0 ? "" : ", ") << shape[axis];
  }
  return stream << ']';
}

std::ostream& operator<<(std::ostream& stream, const ArrayType& type) {
  stream << name_of(type.dtype) << type.shape;
  return stream << (type.layout == Layout::channels_last ? " channels-last" : "");
}

Array::Array(const ArrayType& type) : type_(type) {
  check_layout(type);
  // Whole words, so that the memory suits every element type. One allocation holds the count too.
  const std::size_t words = type.byte_size() / sizeof(std::uint64_t) + 1;
  data_ = std::allocate_shared_for_overwrite<std::uint64_t[]>(  // NOLINT(*-avoid-c-arrays)
      RecyclingAllocator<std::uint64_t>(), words);
  mark_used(data(), type.byte_size(), words * sizeof(std::uint64_t));
}

Array::Array(const ArrayType& type, std::shared_ptr<void> data)
    : type_(type), data_(std::move(data)) {
  check_layout(type);
}

Array Array::from_bytes(const ArrayType& type, const void* data, std::size_t size) {
  if (size != type.byte_size()) {
    throw UsageError("an array of ", type, " needs ", type.byte_size(), " bytes, not ", size);
  }
  Array array(type);
  std::copy_n(static_cast<const std::uint8_t*>(data), size, array.data());
  return array;
}

std::vector<std::int64_t> Array::strides() const {
  const std::size_t rank = shape().rank();
  std::vector<std::int64_t> strides(rank, 1);
  for (std::size_t axis = rank; axis > 1; --axis) {
    strides[axis - 2] = strides[axis - 1] * shape()[axis - 1];
  }
  if (type_.layout == Layout::channels_last) {
    const std::int64_t channels = shape()[rank - 3];
    strides[rank - 3] = 1;
    strides[rank - 2] *= channels;
    strides[rank - 1] = channels;
  }
  return strides;
}

Array Array::row(std::int64_t index) const {
  if (shape().rank() == 0 || index < 0 || index >= shape()[0]) {
    throw UsageError("row ", index, " is out of range for an array of ", type_);
  }
  const ArrayType row_type = type_.row();
  return view(row_type, index * row_type.byte_size());
}

Array Array::view(const ArrayType& type, std::size_t offset) const {
  const std::size_t size = type_.byte_size();
  if (offset > size || type.byte_size() > size - offset || offset % size_of(type.dtype) != 0) {
    throw UsageError("cannot view an array of ", type_, " as ", type, " from byte ", offset);
  }
  return {type, std::shared_ptr<void>(data_, data() + offset)};
}

Array Array::copy() const { return from_bytes(type_, data(), type_.byte_size()); }

bool Array::operator==(const Array& other) const {
  return type_ == other.type_ && std::equal(data(), data() + bytes().size(), other.data());
}

void Array::expect(DType dtype) const {
  if (dtype != type_.dtype) {
    throw UsageError("expected an array of ", name_of(dtype), ", got ", type_);
  }
}

void Array::expect_one_element() const {
  if (shape().element_count() != 1) {
    throw UsageError("expected an array of one element, got ", type_);
  }
}

}  // namespace stoker

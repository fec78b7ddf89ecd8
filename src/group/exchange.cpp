#include "group/exchange.h"

#include <algorithm>

#include "base/encoding/bytes.h"
#include "base/lists.h"

namespace stoker {
namespace {

constexpr std::size_t alignment = 16;

std::size_t aligned(std::size_t size) { return (size + alignment - 1) / alignment * alignment; }

Json from_cbor(Bytes bytes) { return Json::from_cbor(bytes.begin(), bytes.end()); }

Array zeroed_bytes(std::size_t size) {
  Array bytes(byte_type(size));
  std::ranges::fill(bytes.bytes(), 0);
  return bytes;
}

template <typename Kind>
bool is_a(const std::exception& error) {
  return dynamic_cast<const Kind*>(&error) != nullptr;
}

}  // namespace

std::function<std::vector<std::vector<double>>()> start_gathering(
    Group& group, const std::vector<double>& numbers) {
  const Array table = Array::of(std::vector<double>(group.size() * numbers.size()),
                                {group.size(), std::ssize(numbers)});
  std::ranges::copy(numbers, table.row(group.rank()).values<double>().begin());
  return [table, wait = group.start_all_reduce(table)] {
    wait();
    std::vector<std::vector<double>> rows;
    for (int rank = 0; rank < table.shape()[0]; ++rank) {
      const std::span<double> row = table.row(rank).values<double>();
      rows.emplace_back(row.begin(), row.end());
    }
    return rows;
  };
}

std::vector<double> gather_number(Group& group, double number) {
  return list_of(start_gathering(group, {number})(), [](const auto& row) { return row[0]; });
}

std::vector<Json> gather_json(Group& group, const Json& json) {
  if (group.size() == 1) {
    return {json};
  }
  const std::vector<std::uint8_t> own = Json::to_cbor(json);
  std::vector<std::size_t> starts = {0};
  for (const double size : gather_number(group, static_cast<double>(own.size()))) {
    starts.push_back(starts.back() + static_cast<std::size_t>(size));
  }
  const Array all = zeroed_bytes(starts.back());
  std::ranges::copy(own, all.data() + starts[group.rank()]);
  group.all_reduce(all);
  std::vector<Json> values;
  values.reserve(group.size());
  for (int rank = 0; rank < group.size(); ++rank) {
    values.push_back(from_cbor(all.bytes().subspan(starts[rank], starts[rank + 1] - starts[rank])));
  }
  return values;
}

// The size of the header, the header as CBOR, and each array's bytes at an aligned place.
Array to_bytes(const Parcel& parcel) {
  Json types = Json::array();
  std::size_t size = 0;
  for (const auto& [set, arrays] : parcel.arrays) {
    for (const auto& [name, array] : arrays) {
      types.push_back({set, name, array.dtype(), array.shape().extents(), array.type().layout});
      size += aligned(array.bytes().size());
    }
  }
  const std::vector<std::uint8_t> header = Json::to_cbor(Json::array({parcel.json, types}));
  std::size_t offset = alignment + aligned(header.size());
  Array bytes = zeroed_bytes(offset + size);
  bytes.view({DType::uint64, {}}).values<std::uint64_t>()[0] = header.size();
  std::ranges::copy(header, bytes.data() + alignment);
  for (const auto& [set, arrays] : parcel.arrays) {
    for (const auto& [name, array] : arrays) {
      std::ranges::copy(array.bytes(), bytes.data() + offset);
      offset += aligned(array.bytes().size());
    }
  }
  return bytes;
}

Parcel to_parcel(const Array& bytes) {
  const auto header_size = bytes.view({DType::uint64, {}}).item<std::uint64_t>();
  Json header = from_cbor(bytes.view(byte_type(header_size), alignment).bytes());
  Parcel parcel;
  parcel.json = std::move(header.at(0));
  std::size_t offset = alignment + aligned(header_size);
  for (const Json& entry : header.at(1)) {
    const ArrayType type{entry.at(2), Shape(entry.at(3).get<std::vector<std::int64_t>>()),
                         entry.at(4)};
    parcel.arrays[entry.at(0)][entry.at(1)] = bytes.view(type, offset);
    offset += aligned(type.byte_size());
  }
  return parcel;
}

Parcel broadcast_parcel(Group& group, Parcel parcel) {
  if (group.size() == 1) {
    return parcel;
  }
  const bool is_root = group.rank() == 0;
  Array bytes = is_root ? to_bytes(parcel) : Array();
  const Array size = Array::scalar<std::uint64_t>(bytes.bytes().size());
  group.broadcast(size, 0);
  if (!is_root) {
    bytes = Array(byte_type(size.item<std::uint64_t>()));
  }
  group.broadcast(bytes, 0);
  return is_root ? std::move(parcel) : to_parcel(bytes);
}

Json describe_failure(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const std::exception& error) {
    const char* kind = is_a<DataError>(error)       ? "data"
                       : is_a<UsageError>(error)    ? "usage"
                       : is_a<IoError>(error)       ? "io"
                       : is_a<TrainingError>(error) ? "training"
                                                    : "other";
    return {{"kind", kind}, {"message", error.what()}};
  } catch (...) {
    return {{"kind", "other"}, {"message", "it was interrupted"}};
  }
}

void throw_failure(const Json& failure, int rank) {
  const std::string message = concat("rank ", rank, ": ", failure.at("message").get<std::string>());
  const std::string kind = failure.at("kind");
  if (kind == "data") {
    throw DataError(message);
  }
  if (kind == "usage") {
    throw UsageError(message);
  }
  if (kind == "io") {
    throw IoError(message);
  }
  if (kind == "training") {
    throw TrainingError(message);
  }
  throw GroupError(message);
}

void together(Group& group, const std::function<void()>& action) {
  if (group.size() == 1) {
    action();
    return;
  }
  std::exception_ptr own;
  std::vector<Json> failures;
  try {
    action();
  } catch (const std::exception&) {
    own = std::current_exception();
  }
  try {
    failures = gather_json(group, own ? describe_failure(own) : Json());
  } catch (const std::exception&) {
    own = own ? own : std::current_exception();
  }
  if (own) {
    std::rethrow_exception(own);
  }
  for (int rank = 0; rank < group.size(); ++rank) {
    if (!failures[rank].is_null()) {
      throw_failure(failures[rank], rank);
    }
  }
}

}  // namespace stoker

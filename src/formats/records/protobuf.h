#pragma once

#include <protozero/pbf_reader.hpp>

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/lists.h"
#include "formats/size_limits.h"

namespace stoker {

/// Reads one protocol buffer message, whose bytes it borrows. protozero only asserts that a field
/// has the wire type that is asked for, so this checks it.
class Message {
 public:
  /// A field or a number can take one or two bytes in a record, and many times that in memory.
  static constexpr std::size_t max_fields = std::size_t{1} << 24;
  static constexpr std::size_t max_integers = std::size_t{1} << 27;

  explicit Message(std::string_view bytes) : reader_(bytes.data(), bytes.size()) {}

  /// What has not been read yet.
  std::string_view rest() const { return {reader_.data().data(), reader_.data().size()}; }

  /// Moves to the next field, whose value must then be read or skipped.
  bool next() {
    check_count(fields_++, max_fields, "single values in a record");
    return guarded([&] { return reader_.next(); });
  }
  std::uint32_t number() const { return reader_.tag(); }
  bool holds_bytes() const { return reader_.wire_type() == Wire::length_delimited; }

  void skip() {
    guarded([&] { reader_.skip(); });
  }
  std::int64_t integer() {
    expect(Wire::varint);
    return guarded([&] { return reader_.get_int64(); });
  }
  std::string_view bytes() {
    expect(Wire::length_delimited);
    const protozero::data_view view = guarded([&] { return reader_.get_view(); });
    return {view.data(), view.size()};
  }

  /// Appends the numbers of a repeated field, packed or not.
  void append_to(std::vector<std::int64_t>& values) {
    if (!holds_bytes()) {
      values.push_back(integer());
      return;
    }
    guarded([&] {
      const auto packed = reader_.get_packed_int64();
      check_count(values.size() + packed.size(), max_integers, "whole numbers in a list");
      std::copy(packed.begin(), packed.end(), std::back_inserter(values));
    });
  }
  template <std::floating_point T>
  void append_to(std::vector<T>& values) {
    constexpr bool is_float = std::is_same_v<T, float>;
    if (!holds_bytes()) {
      expect(is_float ? Wire::fixed32 : Wire::fixed64);
      values.push_back(
          guarded([&] { return is_float ? reader_.get_float() : reader_.get_double(); }));
    } else if constexpr (is_float) {
      append_all(values, guarded([&] { return reader_.get_packed_float(); }));
    } else {
      append_all(values, guarded([&] { return reader_.get_packed_double(); }));
    }
  }

 private:
  using Wire = protozero::pbf_wire_type;

  template <typename Action>
  static std::invoke_result_t<Action> guarded(const Action& action) {
    try {
      return action();
    } catch (const protozero::exception&) {
      throw DataError("damaged: the record is not a valid protocol buffer");
    }
  }

  void expect(Wire wire) const {
    if (reader_.wire_type() != wire) {
      throw DataError("damaged: expected field ", number(),
                      " of a protocol buffer to have wire type ", static_cast<int>(wire), ", got ",
                      static_cast<int>(reader_.wire_type()));
    }
  }

  protozero::pbf_reader reader_;
  std::size_t fields_ = 0;
};

}  // namespace stoker

#pragma once

// NumPy's .npy format: a magic string, a version, a Python dict in text, and the elements.

#include <string>

#include "base/encoding/bytes.h"
#include "stoker/base/sample.h"

namespace stoker {

struct NpyHeader {
  Shape shape = {};
  /// `array` for numbers, `text` for NumPy's str, which is UTF-32, or `bytes`.
  Kind kind = Kind::array;
  /// The type of a number, or of one letter of a string.
  DType dtype = DType::uint8;
  std::uint64_t element_size = 1;
  bool is_big_endian = false;
  bool is_fortran = false;
  std::uint64_t data_start = 0;
};

/// No header that is accepted ends later than this.
inline constexpr std::size_t max_npy_header_bytes = 1 << 16;

bool is_npy(Bytes start);

/// A header with only the element type, from NumPy's code for it, such as "<f4".
NpyHeader parse_npy_type(std::string_view code);

/// Reads the header at the start of a file, and checks it against the size of the whole. Throws
/// DataError for damage, and for objects, structured types and others that no Array can hold.
NpyHeader parse_npy_header(Bytes start, std::uint64_t file_size);

/// Turns elements as the file stores them into this machine's.
void make_native(const NpyHeader& header, std::span<std::uint8_t> elements);

/// Fills an array from as many elements, among which the first axis changes fastest.
void copy_from_fortran(Bytes elements, const Array& destination);

/// The array of numbers in a whole file, row-major and in new memory.
Array parse_npy(Bytes file);

/// What goes before an array's bytes to make an .npy file. Throws UsageError for bfloat16 and for
/// channels-last memory, which the format cannot describe.
std::string npy_header(const ArrayType& type);

}  // namespace stoker

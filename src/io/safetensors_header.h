#pragma once

// A safetensors file is the size of a JSON header as 8 bytes, the header, and the arrays' bytes.
// Checkpoints and data sets are both read with this.

#include <map>
#include <string>

#include "io/file.h"

namespace stoker {

inline constexpr const char* safetensors_metadata_key = "__metadata__";

/// The format's name for an element type, such as "F32".
std::string_view safetensors_name_of(DType dtype);

struct SafetensorsEntry {
  /// The format's name for its elements.
  std::string element;
  /// As it is read. No Array holds 8-bit floats or complex numbers, so the first are widened
  /// exactly, and the second are pairs along a new last axis.
  ArrayType type;
  /// Where its bytes start in the file.
  std::uint64_t offset = 0;

  /// Whether the file has other bytes than `read` gives.
  bool is_widened() const;
  Array read(const File& file) const;
};

struct SafetensorsHeader {
  std::map<std::string, SafetensorsEntry> entries;
  std::map<std::string, std::string> metadata;
  /// Whether it is spelled as Stoker spells it, with sorted keys and no spaces. Other writers start
  /// an entry with its type.
  bool has_own_spelling = false;
};

/// Whether a file starts as one does.
bool is_safetensors(const File& file);

/// Throws DataError unless every array lies inside the file.
SafetensorsHeader read_safetensors_header(const File& file);

}  // namespace stoker

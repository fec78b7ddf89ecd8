#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "base/encoding/bytes.h"
#include "base/threads/fork.h"
#include "io/file.h"

namespace stoker {

/// The contents of a file that can only be stored whole, while they grow: in memory, and beyond
/// `memory_limit` in a nameless file in TMPDIR. For one thread at a time.
class Spool {
 public:
  static constexpr std::size_t memory_limit = std::size_t{16} << 20;

  /// It outlives the spool, and later writes do not change it unless they follow a `truncate`.
  struct View {
    Bytes bytes;
    std::shared_ptr<const void> owner;
  };

  std::uint64_t size() const { return size_; }
  void write(Bytes bytes);
  /// Adds all of a file.
  void write(const OpenFile& source, const fs::path& path);
  /// Never makes it longer.
  void truncate(std::uint64_t size) { size_ = std::min(size_, size); }
  View view() const;

 private:
  void open_temporary();
  void write_temporary(Bytes bytes, std::uint64_t offset);

  std::uint64_t size_ = 0;
  /// Its whole capacity is reserved at once, so that views stay good.
  std::shared_ptr<std::vector<std::uint8_t>> memory_;
  std::optional<PrivateDescriptor> temporary_;
};

}  // namespace stoker

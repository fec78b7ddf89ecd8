#pragma once

#include "io/volume.h"

namespace stoker {

/// For a volume whose files are written in another way than they are read.
class ReadOnlyFile : public OpenFile {
 public:
  std::size_t write(Bytes /*bytes*/) final { refuse("write"); }
  void truncate(std::uint64_t /*size*/) final { refuse("shorten"); }
  void sync() final {}
  bool try_lock() final { refuse("lock"); }

 private:
  /// What errors call it.
  virtual fs::path name() const = 0;

  [[noreturn]] void refuse(std::string_view action) const {
    throw_cannot(action, name(), std::errc::bad_file_descriptor);
  }
};

}  // namespace stoker

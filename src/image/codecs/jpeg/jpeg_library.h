#pragma once

#include <csetjmp>
#include <cstdio>  // jpeglib.h needs FILE and size_t.

#include <jpeglib.h>

#include "base/encoding/bytes.h"

namespace stoker::image {

/// Stands in for libjpeg's entropy decoder.
class BlockSource {
 public:
  /// Fills the blocks of the next MCU, which are all zeros. It is called from C, so it has to keep
  /// its errors for later.
  virtual void next_unit(JBLOCKROW* blocks) noexcept = 0;

 protected:
  ~BlockSource() = default;
};

/// libjpeg's state for reading a file, with its errors turned into exceptions.
class JpegLibrary {
 public:
  JpegLibrary();
  JpegLibrary(const JpegLibrary&) = delete;
  JpegLibrary& operator=(const JpegLibrary&) = delete;
  ~JpegLibrary() { jpeg_destroy_decompress(&state_); }

  jpeg_decompress_struct& state() { return state_; }
  bool reached_end() const { return reached_end_; }

  /// Runs calls into libjpeg. An error leaves them by longjmp, since an exception may not cross C
  /// code, so `calls` must hold nothing that has a destructor.
  template <typename Calls>
  void call(const Calls& calls) {
    if (setjmp(escape_) != 0) {
      throw_error();
    }
    calls();
  }

  [[noreturn]] void throw_error();

  /// Reads up to the first scan's data. The state borrows `file`.
  void read_header(Bytes file);
  /// What has not been read yet.
  Bytes rest() const { return {state_.src->next_input_byte, state_.src->bytes_in_buffer}; }

  /// Whether `take_blocks_from` knows this version of the library.
  static constexpr bool can_take_blocks = LIBJPEG_TURBO_VERSION_NUMBER < 4'000'000;
  /// After jpeg_start_decompress on a file of one scan: takes its coefficients from `source`.
  void take_blocks_from(BlockSource& source);

 private:
  static void fail(j_common_ptr state);
  static void notice(j_common_ptr state, int level);

  jpeg_decompress_struct state_{};
  jpeg_error_mgr errors_{};
  std::jmp_buf escape_{};
  bool reached_end_ = false;
  BlockSource* source_ = nullptr;
};

}  // namespace stoker::image

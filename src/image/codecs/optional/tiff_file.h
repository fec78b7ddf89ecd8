#pragma once

#include <tiffio.h>

#include <memory>
#include <string>

#include "base/encoding/bytes.h"

namespace stoker::image {

/// What is used of the system's libtiff. It is loaded when first needed and never linked, because
/// distributions build it with libraries whose licences would bind a wheel that bundled it.
struct TiffLibrary {
  /// Throws UsageError, saying what to install, if it is missing.
  static const TiffLibrary& get();

  decltype(&TIFFClientOpen) open;
  decltype(&TIFFClose) close;
  decltype(&TIFFGetField) get_field;
  decltype(&TIFFSetField) set_field;
  decltype(&TIFFIsCODECConfigured) has_codec;
  decltype(&TIFFReadEncodedStrip) read_strip;
  decltype(&TIFFReadEncodedTile) read_tile;
  decltype(&TIFFReadRGBAImageOriented) read_rgba;
  decltype(&TIFFSetErrorHandler) set_error_handler;
  decltype(&TIFFSetWarningHandler) set_warning_handler;
};

/// The first page of a TIFF file in memory, which it borrows. Use it on the thread that made it.
class TiffFile {
 public:
  explicit TiffFile(Bytes file);
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;

  /// The value of a tag. T must be the type that libtiff has for it.
  template <typename T>
  T tag(std::uint32_t number, T otherwise) const {
    TiffLibrary::get().get_field(handle(), number, &otherwise);
    return otherwise;
  }

  TIFF* handle() const { return handle_.get(); }

  /// Runs calls into libtiff, and throws DataError if they return false or make pixels up.
  template <typename Calls>
  void decode(const Calls& calls) {
    listen();
    bool succeeded = false;
    try {
      succeeded = calls();
    } catch (...) {
      stop_listening();
      throw;
    }
    if (const std::string complaint = stop_listening(); !succeeded || !complaint.empty()) {
      fail(complaint);
    }
  }

 private:
  static void listen();
  /// The first error since `listen`, or empty.
  static std::string stop_listening();
  [[noreturn]] static void fail(const std::string& complaint);

  static tmsize_t read(thandle_t self, void* output, tmsize_t wanted);
  static toff_t seek(thandle_t self, toff_t offset, int origin);
  static toff_t size(thandle_t self);
  static int map(thandle_t self, void** start, toff_t* length);

  Bytes bytes_;
  toff_t position_ = 0;
  std::unique_ptr<TIFF, decltype(&TIFFClose)> handle_;
};

}  // namespace stoker::image

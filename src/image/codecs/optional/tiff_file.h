#pragma once

#include <tiffio.h>

#include <functional>
#include <memory>

#include "base/encoding/bytes.h"

namespace stoker::image {

/// A function of the system's libtiff, which becomes whichever pointer it initializes.
struct TiffSymbol {
  explicit TiffSymbol(const char* name);
  template <typename Function>
  operator Function*() const {  // NOLINT(google-explicit-constructor)
    return reinterpret_cast<Function*>(address);
  }

  void* address;
};

/// What is used of the system's libtiff. It is loaded when first needed and never linked, because
/// distributions build it with libraries whose licences would bind a wheel that bundled it.
struct TiffLibrary {
  /// Throws UsageError, saying what to install, if it is missing.
  static const TiffLibrary& get();

  decltype(&TIFFClientOpen) open = TiffSymbol("TIFFClientOpen");
  decltype(&TIFFClose) close = TiffSymbol("TIFFClose");
  decltype(&TIFFGetField) get_field = TiffSymbol("TIFFGetField");
  decltype(&TIFFSetField) set_field = TiffSymbol("TIFFSetField");
  decltype(&TIFFIsCODECConfigured) has_codec = TiffSymbol("TIFFIsCODECConfigured");
  decltype(&TIFFReadEncodedStrip) read_strip = TiffSymbol("TIFFReadEncodedStrip");
  decltype(&TIFFReadEncodedTile) read_tile = TiffSymbol("TIFFReadEncodedTile");
  decltype(&TIFFReadRGBAImageOriented) read_rgba = TiffSymbol("TIFFReadRGBAImageOriented");
  decltype(&TIFFSetErrorHandler) set_error_handler = TiffSymbol("TIFFSetErrorHandler");
  decltype(&TIFFSetWarningHandler) set_warning_handler = TiffSymbol("TIFFSetWarningHandler");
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
  static void decode(const std::function<bool()>& calls);

 private:
  static tmsize_t read(thandle_t self, void* output, tmsize_t wanted);
  static toff_t seek(thandle_t self, toff_t offset, int origin);
  static toff_t size(thandle_t self);
  static int map(thandle_t self, void** start, toff_t* length);

  Bytes bytes_;
  toff_t position_ = 0;
  std::unique_ptr<TIFF, decltype(&TIFFClose)> handle_;
};

}  // namespace stoker::image

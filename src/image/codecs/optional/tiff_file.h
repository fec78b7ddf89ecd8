#pragma once

#include <tiffio.h>

#include <functional>
#include <memory>

#include "base/encoding/bytes.h"
#include "base/system_library.h"

namespace stoker::image {

/// What is used of the system's libtiff. It is loaded when first needed and never linked, because
/// distributions build it with libraries whose licences would bind a wheel that bundled it.
struct TiffLibrary {
  /// Throws UsageError, saying what to install, if it is missing.
  static const TiffLibrary& get();

  SystemLibrary file;
  decltype(&TIFFClientOpen) open = file.find("TIFFClientOpen");
  decltype(&TIFFClose) close = file.find("TIFFClose");
  decltype(&TIFFGetField) get_field = file.find("TIFFGetField");
  decltype(&TIFFSetField) set_field = file.find("TIFFSetField");
  decltype(&TIFFIsCODECConfigured) has_codec = file.find("TIFFIsCODECConfigured");
  decltype(&TIFFLastDirectory) is_last_page = file.find("TIFFLastDirectory");
  decltype(&TIFFReadDirectory) read_page = file.find("TIFFReadDirectory");
  decltype(&TIFFReadEncodedStrip) read_strip = file.find("TIFFReadEncodedStrip");
  decltype(&TIFFReadEncodedTile) read_tile = file.find("TIFFReadEncodedTile");
  decltype(&TIFFReadRGBAImageOriented) read_rgba = file.find("TIFFReadRGBAImageOriented");
  decltype(&TIFFSetErrorHandler) set_error_handler = file.find("TIFFSetErrorHandler");
  decltype(&TIFFSetWarningHandler) set_warning_handler = file.find("TIFFSetWarningHandler");
};

/// A TIFF file in memory, which it borrows, at its first page. Use it on the thread that made it.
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

  /// Whether there was another page, and it could be read.
  bool next_page();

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

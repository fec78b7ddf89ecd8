// Stands in for the decoders that need a library of their own.
#include "image/codecs/decoder.h"
#include "stoker/base/error.h"

namespace stoker::image {
namespace {

[[noreturn]] void refuse(std::string_view format) {
  throw DataError(format, " images are not supported by this build of Stoker, which was made with ",
                  "STOKER_WITH_FORMATS=OFF");
}

}  // namespace

std::unique_ptr<Decoder> open_avif(Bytes /*file*/) { refuse("AVIF"); }
std::unique_ptr<Decoder> open_gif(Bytes /*file*/) { refuse("GIF"); }
std::unique_ptr<Decoder> open_jpeg_2000(Bytes /*file*/) { refuse("JPEG 2000"); }
std::unique_ptr<Decoder> open_tiff(Bytes /*file*/) { refuse("TIFF"); }
std::unique_ptr<Decoder> open_webp(Bytes /*file*/) { refuse("WebP"); }

}  // namespace stoker::image

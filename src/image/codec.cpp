#include "stoker/image/codec.h"

#include <array>

#include "base/file.h"
#include "image/decoder.h"
#include "image/view.h"
#include "stoker/base/error.h"

namespace stoker::image {
namespace {

using namespace std::string_view_literals;

struct Signature {
  std::string_view format;
  std::size_t offset;
  std::string_view bytes;
};

constexpr std::array<Signature, 9> signatures = {{{"JPEG", 0, "\xFF\xD8\xFF"},
                                                  {"PNG", 0, "\x89PNG\r\n\x1A\n"},
                                                  {"GIF", 0, "GIF8"},
                                                  {"WebP", 8, "WEBPVP8"},
                                                  {"TIFF", 0, "II*\0"sv},
                                                  {"TIFF", 0, "MM\0*"sv},
                                                  {"HEIC", 4, "ftyphei"},
                                                  {"AVIF", 4, "ftypavif"},
                                                  {"JPEG 2000", 4, "jP  \r\n"}}};

Array array_of(std::string_view bytes) {
  return Array::from_bytes(byte_type(bytes.size()), bytes.data(), bytes.size());
}

}  // namespace

std::string_view format_of(Bytes start) {
  const std::string_view text = text_of(start);
  for (const auto& [format, offset, bytes] : signatures) {
    if (text.size() >= offset && text.substr(offset).starts_with(bytes)) {
      return format;
    }
  }
  // "BM" alone starts too many texts, so the header's four reserved zeros must follow.
  return text.size() >= 10 && text.starts_with("BM") && text.substr(6, 4) == "\0\0\0\0"sv ? "BMP"
                                                                                          : "";
}

std::unique_ptr<Decoder> open_decoder(Bytes file) {
  const std::string_view format = format_of(file);
  if (format == "JPEG") {
    return open_jpeg(file);
  }
  if (format == "PNG") {
    return open_png(file);
  }
  if (!format.empty()) {
    throw DataError(format, " images are not supported, only JPEG and PNG");
  }
  throw DataError(file.empty() ? "the file is empty" : "the file is not a JPEG or PNG image");
}

Pixels Decoder::decode(const Rect& region) {
  const Raster stored = raster();
  if (stored.palette.empty() && stored.max_level == 255) {
    decoded_ = stored.samples;
    return pixels_of(decoded_).part(region);
  }
  decoded_ = colors_of(stored, region, DType::uint8);
  return pixels_of(decoded_);
}

void validate(Bytes file) {
  const std::unique_ptr<Decoder> decoder = open_decoder(file);
  decoder->decode(whole(decoder->header().size));
}

Array ImageFile::decode() const {
  return kind() == Kind::mask ? decode_as_mask(nullptr, true) : View(*this).to_array();
}

Shape ImageFile::shape() const {
  return kind() == Kind::mask ? decode().shape() : View(*this).array_type().shape;
}

std::shared_ptr<const Encoded> from_bytes(Array bytes) {
  return std::make_shared<const ImageFile>(std::move(bytes), Kind::image);
}

std::shared_ptr<const Encoded> from_bytes(std::string_view bytes) {
  return from_bytes(array_of(bytes));
}

std::shared_ptr<const Encoded> from_file(const std::filesystem::path& path) {
  return from_bytes(read_bytes(path));
}

std::shared_ptr<const Encoded> mask_from_bytes(Array bytes) {
  return std::make_shared<const ImageFile>(std::move(bytes), Kind::mask);
}

std::shared_ptr<const Encoded> mask_from_bytes(std::string_view bytes) {
  return mask_from_bytes(array_of(bytes));
}

std::shared_ptr<const Encoded> mask_from_file(const std::filesystem::path& path) {
  return mask_from_bytes(read_bytes(path));
}

}  // namespace stoker::image

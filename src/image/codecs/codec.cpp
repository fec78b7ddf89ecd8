#include "stoker/image/codec.h"

#include <algorithm>
#include <array>

#include "base/memory/recycling.h"
#include "image/codecs/decoder.h"
#include "image/fusion/view.h"
#include "io/file.h"
#include "stoker/base/error.h"

namespace stoker::image {
namespace {

using namespace std::string_view_literals;

template <std::size_t offset, typename... Starts>
bool has(Bytes file, const Starts&... starts) {
  return file.size() >= offset && (text_of(file).substr(offset).starts_with(starts) || ...);
}

/// The brand may be the main one, or one of those that the file is compatible with.
bool is_avif(Bytes start) {
  return has<4>(start, "ftypavif", "ftypavis") ||
         (has<4>(start, "ftypmif1", "ftypmiaf", "ftypmsf1") &&
          text_of(start).substr(12, 20).find("avif") != std::string_view::npos);
}

struct Format {
  std::string_view name;
  bool (*matches)(Bytes start);
  /// Null for a format that is only known so that it can be refused by name.
  std::unique_ptr<Decoder> (*open)(Bytes file) = nullptr;
};

constexpr std::array<Format, 16> formats = {{
    {"JPEG", [](Bytes start) { return has<0>(start, "\xFF\xD8\xFF"); }, open_jpeg},
    {"PNG", [](Bytes start) { return has<0>(start, "\x89PNG\r\n\x1A\n"); }, open_png},
    {"WebP", [](Bytes start) { return has<8>(start, "WEBPVP8"); }, open_webp},
    {"BMP", is_bmp, open_bmp},
    {"TIFF", [](Bytes start) { return has<0>(start, "II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv); },
     open_tiff},
    {"GIF", [](Bytes start) { return has<0>(start, "GIF87a", "GIF89a"); }, open_gif},
    {"PNM", is_pnm, open_pnm},
    {"AVIF", is_avif, open_avif},
    {"JPEG 2000",
     [](Bytes start) { return has<4>(start, "jP  \r\n") || has<0>(start, "\xFF\x4F\xFF\x51"); },
     open_jpeg_2000},
    {"HEIC", [](Bytes start) { return has<4>(start, "ftyphei", "ftyphev", "ftypmif1"); }},
    {"JPEG XL", [](Bytes start) { return has<4>(start, "JXL \r\n") || has<0>(start, "\xFF\x0A"); }},
    {"OpenEXR", [](Bytes start) { return has<0>(start, "v/1\x01"); }},
    {"Photoshop", [](Bytes start) { return has<0>(start, "8BPS\0"sv); }},
    {"PAM", [](Bytes start) { return has<0>(start, "P7\n"); }},
    {"PFM", [](Bytes start) { return has<0>(start, "PF\n", "Pf\n"); }},
    {"DICOM", [](Bytes start) { return has<128>(start, "DICM"); }},
}};

const Format* find_format(Bytes start) {
  const auto* found =
      std::ranges::find_if(formats, [&](const Format& format) { return format.matches(start); });
  return found == formats.end() ? nullptr : found;
}

}  // namespace

Array array_of(std::string_view bytes) {
  return Array::from_bytes(byte_type(bytes.size()), bytes.data(), bytes.size());
}

std::string_view format_of(Bytes start) {
  const Format* format = find_format(start);
  return format == nullptr ? "" : format->name;
}

std::unique_ptr<Decoder> open_decoder(Bytes file) {
  constexpr std::string_view supported = "JPEG, PNG, WebP, BMP, TIFF, GIF, PNM, AVIF or JPEG 2000";
  if (file.empty()) {
    throw DataError("the file is empty");
  }
  const Format* format = find_format(file);
  if (format == nullptr) {
    throw DataError("the file is not a ", supported, " image");
  }
  if (format->open == nullptr) {
    throw DataError(format->name, " images are not supported; convert them to ", supported);
  }
  std::unique_ptr<Decoder> decoder = format->open(file);
  if (format->open != open_png) {  // It has a tighter check, and tiny PNGs have no time for two.
    const Header header = decoder->header();
    const int channels = std::max(header.bands, header.grey ? 1 : 3);
    check_decoded_size(header.size, channels * size_of(header.dtype), file.size());
  }
  return decoder;
}

void check_decoded_size(Size size, std::size_t bytes_per_pixel, std::size_t file_size) {
  constexpr std::uint64_t always_allowed = std::uint64_t{1} << 28;
  constexpr std::uint64_t most_allowed = std::uint64_t{1} << 32;
  constexpr std::uint64_t best_ratio = 1 << 15;  // Beyond that of any PNG.
  const std::uint64_t limit = std::clamp(best_ratio * file_size, always_allowed, most_allowed);
  const std::uint64_t bytes = std::uint64_t{bytes_per_pixel} * size.height * size.width;
  if (bytes > limit) {
    throw DataError("the header claims ", size.height, " x ", size.width, " pixels that take ",
                    bytes, " bytes, beyond the limit of ", limit, " for a file of ", file_size,
                    " bytes");
  }
}

void throw_truncated(std::string_view format) {
  throw DataError("damaged ", format, ": the file is truncated");
}

Pixels Decoder::decode(const Rect& region) {
  const Raster stored = raster();
  if (stored.is_plain(DType::uint8)) {
    decoded_ = stored.samples;
    return pixels_of(decoded_).part(region);
  }
  decoded_ = colors_of(stored, region, DType::uint8);
  return pixels_of(decoded_);
}

void validate(Bytes file) {
  const std::unique_ptr<Decoder> decoder = open_decoder(file);
  if (const Header header = decoder->header(); header.is_deep()) {
    decoder->raster();
  } else {
    decoder->decode(whole(header.size));
  }
}

std::unique_ptr<Decoder> ImageFile::open() const {
  return index_ ? open_indexed_jpeg(bytes(), index()) : open_decoder(bytes());
}

Array ImageFile::decode() const {
  return kind() == Kind::mask ? decode_as_mask(nullptr, true) : View(*this).to_array();
}

Shape ImageFile::shape() const {
  return kind() == Kind::mask ? decode().shape() : View(*this).array_type().shape;
}

std::shared_ptr<const Encoded> from_bytes(Array bytes) {
  return std::allocate_shared<ImageFile>(RecyclingAllocator<ImageFile>(), std::move(bytes),
                                         Kind::image);
}

std::shared_ptr<const Encoded> from_bytes(std::string_view bytes) {
  return from_bytes(array_of(bytes));
}

std::shared_ptr<const Encoded> from_file(const std::filesystem::path& path) {
  return from_bytes(read_bytes(plain_path(path)));
}

std::shared_ptr<const Encoded> mask_from_bytes(Array bytes) {
  return std::make_shared<const ImageFile>(std::move(bytes), Kind::mask);
}

std::shared_ptr<const Encoded> mask_from_bytes(std::string_view bytes) {
  return mask_from_bytes(array_of(bytes));
}

std::shared_ptr<const Encoded> mask_from_file(const std::filesystem::path& path) {
  return mask_from_bytes(read_bytes(plain_path(path)));
}

}  // namespace stoker::image

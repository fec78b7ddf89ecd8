#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/encoding/bytes.h"
#include "base/system_library.h"

/// What is used of the system's libavif. It is loaded when first needed, because it brings several
/// large video codecs along. Its structs differ between libavif.so.15 (0.11) and libavif.so.16
/// (1.x), and a header tells of only one, so both are laid out here.
namespace stoker::image {

/// The start of `avifImage`.
struct AvifImage {
  static constexpr std::uint32_t grey_format = 4;

  std::uint32_t width;
  std::uint32_t height;
  std::uint32_t depth;
  std::uint32_t format;
  std::array<std::uint32_t, 2> range_and_chroma_position;
  std::array<std::uint8_t*, 3> planes;
  std::array<std::uint32_t, 4> strides_and_ownership;
  std::uint8_t* alpha_plane;
  std::array<std::uint32_t, 3> alpha_details;
  std::uint8_t* profile;
  std::size_t profile_size;
};

/// The members of `avifImage` from `transformFlags` on.
struct AvifTransforms {
  static constexpr std::uint32_t has_rotation = 4;
  static constexpr std::uint32_t has_mirror = 8;

  std::uint32_t flags;
  std::array<std::uint32_t, 10> aspect_and_aperture;
  /// Counter-clockwise, and before the mirror.
  std::uint8_t quarter_turns;
  /// 0 swaps top and bottom, and 1 left and right.
  std::uint8_t mirror_axis;
};

/// The start of `avifDecoder`.
struct AvifReader {
  std::array<std::uint32_t, 10> settings;
  std::uint32_t strict_flags;
  AvifImage* image;
};

/// `avifRGBImage`, which has 6 options in 0.11 and 7 in 1.x.
template <std::size_t option_count>
struct AvifRgb {
  static constexpr std::uint32_t rgb_format = 0;
  static constexpr std::uint32_t rgba_format = 1;

  std::uint32_t width;
  std::uint32_t height;
  std::uint32_t depth;
  std::uint32_t format;
  std::array<std::uint32_t, option_count> options;
  std::uint8_t* pixels;
  std::uint32_t stride;
};

/// The functions that return an int give 0 for success.
struct AvifLibrary {
  /// Throws UsageError, saying what to install, if it is missing.
  static const AvifLibrary& get();

  bool is_before_1() const { return version()[0] == '0'; }

  AvifTransforms transforms_of(const AvifImage& image) const {
    // A description of the colours lies between, and from 1.0 on two light levels.
    const auto* end = reinterpret_cast<const std::uint8_t*>(&image + 1);
    return load<AvifTransforms>(end + (is_before_1() ? 8 : 12));
  }

  SystemLibrary file;
  const char* (*version)() = file.find("avifVersion");
  const char* (*describe)(int result) = file.find("avifResultToString");
  AvifReader* (*create)() = file.find("avifDecoderCreate");
  void (*destroy)(AvifReader*) = file.find("avifDecoderDestroy");
  int (*set_bytes)(AvifReader*, const std::uint8_t*,
                   std::size_t) = file.find("avifDecoderSetIOMemory");
  int (*parse)(AvifReader*) = file.find("avifDecoderParse");
  int (*decode_next)(AvifReader*) = file.find("avifDecoderNextImage");
  void (*set_defaults)(void* rgb, const AvifImage*) = file.find("avifRGBImageSetDefaults");
  int (*to_rgb)(const AvifImage*, void* rgb) = file.find("avifImageYUVToRGB");
};

}  // namespace stoker::image

#pragma once

#include <string_view>

#include "image/pixels.h"

namespace stoker::image {

/// Draws on RGB pixels. What lies outside them is left out.
class Canvas {
 public:
  static constexpr int line_height = 12;

  explicit Canvas(Array pixels) : pixels_(std::move(pixels)), size_(pixels_of(pixels_).size) {}

  void fill(const Rect& rect, const Rgb& color, double opacity = 1) const;
  void outline(const Rect& rect, const Rgb& color) const;
  /// `pixels` must fit.
  void paste(const Array& pixels, int x, int y) const;
  /// One line, on a background of its own. Letters beyond ASCII are shown as '?'.
  void write(std::string_view text, int x, int y, const Rgb& color, const Rgb& background) const;

 private:
  Array pixels_;
  Size size_;
};

}  // namespace stoker::image

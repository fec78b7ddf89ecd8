#include "image/preview/canvas.h"

#include <stb/stb_easy_font.h>

#include <algorithm>
#include <string>

namespace stoker::image {
namespace {

constexpr std::size_t max_letters = 100;

std::string as_ascii(std::string_view text) {
  std::string ascii;
  for (const unsigned char byte : text.substr(0, max_letters)) {
    const bool continues_a_letter = (byte & 0xC0) == 0x80;
    if (!continues_a_letter) {
      ascii += byte >= ' ' && byte <= '~' ? static_cast<char>(byte) : '?';
    }
  }
  return ascii;
}

}  // namespace

void Canvas::fill(const Rect& rect, const Rgb& color, double opacity) const {
  for (int y = std::max(rect.y, 0); y < std::min(rect.y + rect.height, size_.height); ++y) {
    for (int x = std::max(rect.x, 0); x < std::min(rect.x + rect.width, size_.width); ++x) {
      std::uint8_t* pixel = pixels_.data() + (std::ptrdiff_t{y} * size_.width + x) * 3;
      for (std::size_t channel = 0; channel < color.size(); ++channel) {
        pixel[channel] =
            static_cast<std::uint8_t>(pixel[channel] * (1 - opacity) + color[channel] * opacity);
      }
    }
  }
}

void Canvas::outline(const Rect& rect, const Rgb& color) const {
  fill({rect.x, rect.y, rect.width, 1}, color);
  fill({rect.x, rect.y + rect.height - 1, rect.width, 1}, color);
  fill({rect.x, rect.y, 1, rect.height}, color);
  fill({rect.x + rect.width - 1, rect.y, 1, rect.height}, color);
}

void Canvas::paste(const Array& pixels, int x, int y) const {
  for (std::int64_t row = 0; row < pixels.shape()[0]; ++row) {
    std::ranges::copy(pixels.row(row).bytes(), pixels_.row(y + row).row(x).data());
  }
}

void Canvas::write(std::string_view text, int x, int y, const Rgb& color,
                   const Rgb& background) const {
  struct Corner {
    float x;
    float y;
    float z;
    std::uint32_t color;
  };
  constexpr std::size_t max_strokes_a_letter = 16;
  std::string ascii = as_ascii(text);
  fill({x, y, stb_easy_font_width(ascii.data()) + 2, line_height - 1}, background);
  std::vector<std::array<Corner, 4>> strokes(max_strokes_a_letter * ascii.size());
  strokes.resize(stb_easy_font_print(static_cast<float>(x + 1), static_cast<float>(y + 1),
                                     ascii.data(), nullptr, strokes.data(),
                                     static_cast<int>(strokes.size() * sizeof(strokes[0]))));
  for (const auto& [first, second, opposite, fourth] : strokes) {
    fill({static_cast<int>(first.x), static_cast<int>(first.y),
          static_cast<int>(opposite.x - first.x), static_cast<int>(opposite.y - first.y)},
         color);
  }
}

}  // namespace stoker::image

#include <gif_lib.h>

#include <algorithm>
#include <array>

#include "image/codecs/decoder.h"
#include "stoker/base/error.h"

namespace stoker::image {
namespace {

/// The first row of a pass over the image, and the distance to the next.
struct Pass {
  int first;
  int step;
};

constexpr std::array<Pass, 4> interlaced_passes = {{{0, 8}, {4, 8}, {2, 4}, {1, 2}}};
constexpr std::array<Pass, 1> single_pass = {{{0, 1}}};

/// Gives the first frame. What that leaves uncovered has the transparent index, or else index 0.
class GifDecoder final : public Decoder {
 public:
  explicit GifDecoder(Bytes file) : rest_(file) {
    int code = 0;
    gif_.reset(DGifOpen(this, read, &code));
    if (!gif_) {
      fail(code);
    }
    find_first_frame();
    const GifImageDesc& frame = gif_->Image;
    checked_size(frame.Height, frame.Width);
    size_ = checked_size(std::max(gif_->SHeight, frame.Top + frame.Height),
                         std::max(gif_->SWidth, frame.Left + frame.Width));
    if (const ColorMapObject* map = frame.ColorMap != nullptr ? frame.ColorMap : gif_->SColorMap) {
      for (const GifColorType& color : std::span(map->Colors, map->ColorCount)) {
        palette_.push_back({color.Red, color.Green, color.Blue});
      }
    }
  }

  Header header() const override { return {size_, palette_.empty() || is_grey(palette_), {}}; }

  Raster raster() override {
    Raster canvas(size_, 1);
    canvas.palette = palette_;
    const GifImageDesc& frame = gif_->Image;
    if (Size(frame.Height, frame.Width) != size_) {
      std::ranges::fill(canvas.samples.bytes(), background_);
    }
    using Passes = std::span<const Pass>;
    for (const Pass& pass : frame.Interlace ? Passes(interlaced_passes) : Passes(single_pass)) {
      for (int y = pass.first; y < frame.Height; y += pass.step) {
        check(DGifGetLine(gif_.get(), canvas.row(frame.Top + y) + frame.Left, frame.Width));
      }
    }
    return canvas;
  }

 private:
  static int read(GifFileType* gif, GifByteType* output, int wanted) {
    Bytes& rest = static_cast<GifDecoder*>(gif->UserData)->rest_;
    const std::size_t count = std::min<std::size_t>(wanted, rest.size());
    std::copy_n(rest.begin(), count, output);
    rest = rest.subspan(count);
    return static_cast<int>(count);
  }

  static void close(GifFileType* gif) { DGifCloseFile(gif, nullptr); }

  [[noreturn]] void fail(int code) const {
    if (rest_.empty()) {
      throw_truncated("GIF");
    }
    const char* cause = GifErrorString(code);
    throw DataError("damaged GIF: ", cause == nullptr ? "it cannot be decoded" : cause);
  }

  void check(int result) const {
    if (result == GIF_ERROR) {
      fail(gif_->Error);
    }
  }

  void find_first_frame() {
    for (GifRecordType type{}; type != IMAGE_DESC_RECORD_TYPE;) {
      check(DGifGetRecordType(gif_.get(), &type));
      if (type == TERMINATE_RECORD_TYPE) {
        throw DataError("damaged GIF: it holds no image");
      }
      if (type == EXTENSION_RECORD_TYPE) {
        read_extension();
      }
    }
    check(DGifGetImageDesc(gif_.get()));
  }

  void read_extension() {
    int label = 0;
    GifByteType* block = nullptr;  // Its first byte is its length.
    check(DGifGetExtension(gif_.get(), &label, &block));
    GraphicsControlBlock control{};
    if (label == GRAPHICS_EXT_FUNC_CODE && block != nullptr &&
        DGifExtensionToGCB(block[0], block + 1, &control) == GIF_OK) {
      background_ = static_cast<std::uint8_t>(std::max(control.TransparentColor, 0));
    }
    while (block != nullptr) {
      check(DGifGetExtensionNext(gif_.get(), &block));
    }
  }

  Bytes rest_;
  std::unique_ptr<GifFileType, void (*)(GifFileType*)> gif_{nullptr, close};
  Size size_;
  std::vector<Rgb> palette_;
  std::uint8_t background_ = 0;
};

}  // namespace

std::unique_ptr<Decoder> open_gif(Bytes file) { return std::make_unique<GifDecoder>(file); }

}  // namespace stoker::image

#include <webp/decode.h>
#include <webp/demux.h>

#include <algorithm>

#include "image/codecs/decoder.h"
#include "stoker/base/error.h"

namespace stoker::image {
namespace {

Bytes webp_chunk(const WebPDemuxer& chunks, const char* name) {
  WebPChunkIterator found{};
  return WebPDemuxGetChunk(&chunks, name, 1, &found) == 0
             ? Bytes()
             : Bytes(found.chunk.bytes, found.chunk.size);
}

/// Of an animation it gives the first frame, on a canvas of transparent black.
class WebpDecoder final : public Decoder {
 public:
  explicit WebpDecoder(Bytes file) {
    constexpr std::size_t riff_header_size = 8;
    if (load<std::uint32_t>(&file[4]) > file.size() - riff_header_size) {
      throw_truncated("WebP");
    }
    const WebPData data{file.data(), file.size()};
    const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> chunks(WebPDemux(&data),
                                                                      WebPDemuxDelete);
    WebPIterator frame{};
    if (!chunks || WebPDemuxGetFrame(chunks.get(), 1, &frame) == 0) {
      throw DataError("damaged WebP: its chunks are invalid");
    }
    // The demuxer has checked that the frame lies on the canvas.
    place_ = {frame.x_offset, frame.y_offset, frame.width, frame.height};
    stream_ = {frame.fragment.bytes, frame.fragment.size};
    channels_ = frame.has_alpha != 0 ? 4 : 3;
    header_.size = checked_size(WebPDemuxGetI(chunks.get(), WEBP_FF_CANVAS_HEIGHT),
                                WebPDemuxGetI(chunks.get(), WEBP_FF_CANVAS_WIDTH));
    header_.orientation =
        Orientation::from_metadata(webp_chunk(*chunks, "EXIF"), webp_chunk(*chunks, "XMP "));
  }

  Header header() const override { return header_; }

  Raster raster() override {
    Raster canvas(header_.size, channels_);
    const std::span<std::uint8_t> memory = canvas.samples.bytes();
    if (place_ != whole(header_.size)) {
      std::ranges::fill(memory, 0);
    }
    const std::span<std::uint8_t> target =
        memory.subspan(place_.y * canvas.stride() + std::ptrdiff_t{place_.x} * channels_);
    const auto decode_into = channels_ == 4 ? WebPDecodeRGBAInto : WebPDecodeRGBInto;
    if (decode_into(stream_.data(), stream_.size(), target.data(), target.size(),
                    static_cast<int>(canvas.stride())) == nullptr) {
      throw DataError("damaged WebP: its pixels cannot be decoded");
    }
    return canvas;
  }

 private:
  Header header_;
  Rect place_;
  Bytes stream_;
  int channels_ = 3;
};

}  // namespace

std::unique_ptr<Decoder> open_webp(Bytes file) { return std::make_unique<WebpDecoder>(file); }

}  // namespace stoker::image

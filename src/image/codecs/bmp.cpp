#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>

#include "image/codecs/decoder.h"
#include "stoker/base/error.h"

namespace stoker::image {
namespace {

constexpr std::size_t file_header_size = 14;
constexpr std::size_t os2_header_size = 12;
constexpr std::size_t windows_header_size = 40;

enum class Compression : std::uint32_t {  // NOLINT(performance-enum-size)
  none = 0,
  runs_of_8_bits = 1,
  runs_of_4_bits = 2,
  bit_fields = 3,
  bit_fields_with_alpha = 6,
};

Bytes part_of(Bytes file, std::size_t offset, std::size_t size) {
  if (offset > file.size() || size > file.size() - offset) {
    throw_truncated("BMP");
  }
  return file.subspan(offset, size);
}

/// Expands run-length codes into indices. Pixels that the codes pass over keep index 0, and those
/// beyond the end of a row are padding.
class RunReader {
 public:
  RunReader(Bytes codes, int bits, std::ptrdiff_t width)
      : rest_(codes), bits_(bits), width_(width) {}

  /// Fills the next row, which holds zeros.
  void read_row(std::uint8_t* row) {
    while (rows_to_skip_ == 0) {
      const Bytes code = take(2);
      if (code[0] > 0) {
        std::array<std::uint8_t, 255> repeated{};
        std::fill_n(repeated.begin(), code[0], code[1]);
        put(repeated.data(), code[0], row);
      } else if (code[1] == end_of_row) {
        move(-x_, 1);
      } else if (code[1] == end_of_image) {
        move(0, INT32_MAX);
      } else if (code[1] == jump) {
        const Bytes distance = take(2);
        move(distance[0], distance[1]);
      } else {
        put(take((code[1] * bits_ + 15) / 16 * std::size_t{2}).data(), code[1], row);
      }
    }
    --rows_to_skip_;
  }

 private:
  // What may follow a zero. Anything else counts pixels that are stored as they are.
  static constexpr int end_of_row = 0;
  static constexpr int end_of_image = 1;
  static constexpr int jump = 2;

  Bytes take(std::size_t size) {
    const Bytes taken = part_of(rest_, 0, size);
    rest_ = rest_.subspan(size);
    return taken;
  }

  void move(std::ptrdiff_t across, int down) {
    x_ = std::min(x_ + across, width_);
    rows_to_skip_ = down;
  }

  void put(const std::uint8_t* packed, std::ptrdiff_t count, std::uint8_t* row) {
    unpack_bits(packed, bits_, std::min(count, width_ - x_), row + x_);
    move(count, 0);
  }

  Bytes rest_;
  int bits_;
  std::ptrdiff_t width_;
  std::ptrdiff_t x_ = 0;
  int rows_to_skip_ = 0;
};

class BmpDecoder final : public Decoder {
 public:
  explicit BmpDecoder(Bytes file) : file_(file), header_size_(number<std::uint32_t>(14)) {
    const bool is_os2 = header_size_ == os2_header_size;
    const std::int64_t height = is_os2 ? number<std::uint16_t>(20) : number<std::int32_t>(22);
    size_ = checked_size(std::abs(height),
                         is_os2 ? number<std::uint16_t>(18) : number<std::int32_t>(18));
    is_top_down_ = height < 0;
    bits_ = number<std::uint16_t>(is_os2 ? 24 : 28);
    compression_ = is_os2 ? Compression::none : number<Compression>(30);
    check_supported();
    const std::size_t tables_end = bits_ <= 8 ? read_palette() : read_masks();
    // Some writers leave the offset zero, or forget to count the palette.
    const std::size_t offset = number<std::uint32_t>(10);
    const std::size_t start = offset <= file_header_size + header_size_ ? tables_end : offset;
    part_of(file, start, has_runs() ? 0 : stride() * (size_.height - 1) + row_size());
    pixels_ = file.subspan(start);
  }

  Header header() const override { return {size_, is_grey(palette_), {}}; }

  Raster raster() override {
    Raster stored(size_, bits_ <= 8 ? 1 : masks_[3] == 0 ? 3 : 4);
    stored.palette = palette_;
    RunReader runs(pixels_, bits_, size_.width);
    for (int y = 0; y < size_.height; ++y) {
      std::uint8_t* row = stored.row(is_top_down_ ? y : size_.height - 1 - y);
      if (has_runs()) {
        std::fill_n(row, size_.width, 0);
        runs.read_row(row);
      } else if (bits_ <= 8) {
        unpack_bits(&pixels_[y * stride()], bits_, size_.width, row);
      } else {
        split_colors(&pixels_[y * stride()], stored.channels(), row);
      }
    }
    return stored;
  }

 private:
  template <typename T>
  T number(std::size_t offset) const {
    return load<T>(part_of(file_, offset, sizeof(T)).data());
  }

  bool has_runs() const {
    return (compression_ == Compression::runs_of_8_bits && bits_ == 8) ||
           (compression_ == Compression::runs_of_4_bits && bits_ == 4);
  }
  bool has_bit_fields() const {
    return bits_ > 8 && (compression_ == Compression::bit_fields ||
                         compression_ == Compression::bit_fields_with_alpha);
  }
  std::size_t row_size() const { return (static_cast<std::size_t>(size_.width) * bits_ + 7) / 8; }
  std::size_t stride() const { return (row_size() + 3) / 4 * 4; }

  void check_supported() const {
    if (compression_ != Compression::none && !has_runs() && !has_bit_fields()) {
      throw DataError("a ", bits_, "-bit BMP of compression ",
                      static_cast<std::uint32_t>(compression_), " is not supported");
    }
    if (std::ranges::count(std::array{1, 2, 4, 8, 16, 24, 32}, bits_) == 0) {
      throw DataError("a ", bits_, "-bit BMP is not supported");
    }
  }

  /// This and `read_masks` return where what they read ends.
  std::size_t read_palette() {
    const bool is_os2 = header_size_ == os2_header_size;
    const std::size_t entry_size = is_os2 ? 3 : 4;
    const std::size_t stated = is_os2 ? 0 : number<std::uint32_t>(46);
    const std::size_t most = std::size_t{1} << bits_;
    const std::size_t start = file_header_size + header_size_;
    const Bytes table = part_of(file_, start, (stated == 0 ? most : stated) * entry_size);
    for (std::size_t at = 0; at < table.size() && palette_.size() < most; at += entry_size) {
      palette_.push_back({table[at + 2], table[at + 1], table[at]});
    }
    return start + table.size();
  }

  /// The masks follow the first 40 bytes of the header, whether or not they are part of it.
  std::size_t read_masks() {
    constexpr std::size_t start = file_header_size + windows_header_size;
    const bool has_alpha = compression_ == Compression::bit_fields_with_alpha ||
                           header_size_ >= windows_header_size + sizeof(masks_);
    const std::size_t count = !has_bit_fields() ? 0 : has_alpha ? 4 : 3;
    for (std::size_t channel = 0; channel < count; ++channel) {
      masks_[channel] = number<std::uint32_t>(start + 4 * channel);
    }
    if (masks_ == Masks{}) {
      masks_ = bits_ == 16 ? Masks{0x7C00, 0x3E0, 0x1F, 0} : Masks{0xFF0000, 0xFF00, 0xFF, 0};
    }
    return std::max(file_header_size + header_size_, count == 0 ? 0 : start + 4 * count);
  }

  void split_colors(const std::uint8_t* input, std::ptrdiff_t channels, std::uint8_t* row) const {
    const std::ptrdiff_t step = bits_ / 8;
    for (std::ptrdiff_t channel = 0; channel < channels; ++channel) {
      const std::uint32_t mask = masks_[channel];
      const int shift = std::countr_zero(mask) % 32;
      const std::uint64_t white = std::max(mask >> shift, 1U);
      const bool is_byte = white == 255 && shift % 8 == 0 && shift < bits_;
      for (int x = 0; x < size_.width && is_byte; ++x) {
        row[x * channels + channel] = input[x * step + shift / 8];
      }
      for (int x = 0; x < size_.width && !is_byte; ++x) {
        std::uint32_t pixel = 0;
        std::memcpy(&pixel, input + x * step, step);
        row[x * channels + channel] = ((pixel & mask) >> shift) * std::uint64_t{255} / white;
      }
    }
  }

  /// The bits of red, green, blue and alpha in a pixel.
  using Masks = std::array<std::uint32_t, 4>;

  Bytes file_;
  std::size_t header_size_;
  Size size_;
  bool is_top_down_ = false;
  int bits_ = 0;
  Compression compression_ = Compression::none;
  std::vector<Rgb> palette_;
  Masks masks_{};
  Bytes pixels_;
};

}  // namespace

bool is_bmp(Bytes start) {
  // "BM" alone starts too many texts, so the size of a known header must follow.
  constexpr std::array header_sizes = {12, 40, 52, 56, 64, 108, 124};
  return start.size() >= file_header_size + 2 && text_of(start).starts_with("BM") &&
         std::ranges::count(header_sizes, load<std::uint16_t>(&start[file_header_size])) > 0;
}

std::unique_ptr<Decoder> open_bmp(Bytes file) { return std::make_unique<BmpDecoder>(file); }

}  // namespace stoker::image

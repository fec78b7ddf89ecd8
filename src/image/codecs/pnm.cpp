// Netpbm's PBM, PGM and PPM: P1 to P3 as text, and P4 to P6 as bytes.
#include <algorithm>
#include <charconv>

#include "image/codecs/decoder.h"
#include "stoker/base/error.h"

namespace stoker::image {
namespace {

constexpr std::string_view white_space = " \t\n\v\f\r";

class PnmDecoder final : public Decoder {
 public:
  explicit PnmDecoder(Bytes file)
      : rest_(text_of(file.subspan(2))),
        is_text_(file[1] <= '3'),
        is_bitmap_(file[1] == '1' || file[1] == '4'),
        channels_(file[1] == '3' || file[1] == '6' ? 3 : 1) {
    const std::int64_t width = next_number();
    size_ = checked_size(next_number(), width);
    const std::int64_t max_level = is_bitmap_ ? 1 : next_number();
    if (max_level < 1 || max_level > 65535) {
      throw DataError("damaged PNM: its greatest level is ", max_level, ", and not 1 to 65535");
    }
    max_level_ = static_cast<int>(max_level);
    skip_comment();
    // One byte of white space ends the header. As text, each sample takes at least one too.
    const std::size_t row_size = is_text_ ? row_samples() : stored_row_size();
    if (rest_.size() < 1 + row_size * size_.height) {
      throw_truncated("PNM");
    }
    rest_.remove_prefix(1);
  }

  Header header() const override { return {size_, channels_ == 1, {}, level_type(bits())}; }

  Raster raster() override {
    Raster stored(size_, channels_, bits());
    stored.max_level = max_level_;
    stored.rounds = channels_ == 3;  // As Pillow does, which has no such way for grey.
    if (is_bitmap_) {
      read_bitmap(stored);
    } else if (max_level_ > 255) {
      read_levels(stored.samples.values<std::uint16_t>());
    } else {
      read_levels(stored.samples.bytes());
    }
    return stored;
  }

 private:
  int bits() const { return max_level_ > 255 ? 16 : 8; }
  std::size_t row_samples() const { return static_cast<std::size_t>(size_.width) * channels_; }
  std::size_t stored_row_size() const {
    return is_bitmap_ ? (row_samples() + 7) / 8 : row_samples() * (max_level_ > 255 ? 2 : 1);
  }

  void skip_to(std::size_t position) { rest_.remove_prefix(std::min(position, rest_.size())); }

  void skip_comment() {
    if (rest_.starts_with('#')) {
      skip_to(rest_.find_first_of("\r\n"));
    }
  }

  std::int64_t next_number(std::size_t max_digits = std::string_view::npos) {
    do {
      skip_comment();
      skip_to(rest_.find_first_not_of(white_space));
    } while (rest_.starts_with('#'));
    if (rest_.empty()) {
      throw_truncated("PNM");
    }
    const std::string_view digits = rest_.substr(0, max_digits);
    std::uint32_t number = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
    if (error != std::errc()) {
      throw DataError("damaged PNM: a number is invalid");
    }
    skip_to(end - rest_.data());
    return number;
  }

  std::int64_t checked(std::int64_t level) const {
    if (level > max_level_) {
      throw DataError("damaged PNM: it has the level ", level, ", but its greatest is ",
                      max_level_);
    }
    return level;
  }

  /// In the file 1 is black, unlike in any other format.
  void read_bitmap(const Raster& stored) {
    for (int y = 0; y < size_.height && !is_text_; ++y) {
      unpack_bits(&bytes_of(rest_)[y * stored_row_size()], 1, size_.width, stored.row(y));
    }
    for (std::uint8_t& level : stored.samples.bytes()) {
      level = 1 - (is_text_ ? checked(next_number(1)) : level);
    }
  }

  template <typename Level>
  void read_levels(std::span<Level> levels) {
    if (is_text_) {
      std::ranges::generate(levels, [&] { return static_cast<Level>(checked(next_number())); });
      return;
    }
    const Bytes bytes = bytes_of(rest_);
    for (std::size_t at = 0; at < levels.size(); ++at) {
      levels[at] = load_big_endian(bytes.subspan(at * sizeof(Level), sizeof(Level)));
    }
    checked(std::ranges::max(levels));
  }

  std::string_view rest_;
  bool is_text_;
  bool is_bitmap_;
  int channels_;
  Size size_;
  int max_level_ = 1;
};

}  // namespace

bool is_pnm(Bytes start) {
  const std::string_view text = text_of(start);
  if (text.size() < 4 || text[0] != 'P' || text[1] < '1' || text[1] > '6') {
    return false;
  }
  // A comment or the width must follow, since a list may well start with "P1".
  const std::size_t next = text.find_first_not_of(white_space, 2);
  return next != std::string_view::npos &&
         (text[next] == '#' || (next > 2 && text[next] >= '1' && text[next] <= '9'));
}

std::unique_ptr<Decoder> open_pnm(Bytes file) { return std::make_unique<PnmDecoder>(file); }

}  // namespace stoker::image

#pragma once

#include <functional>
#include <mutex>

#include "image/codecs/coefficients/container.h"
#include "image/codecs/decoder.h"

namespace stoker::image {
namespace coefficients {

/// The JPEG file that it was made from. Throws DataError if its checksum says otherwise.
Array restored_file(const Container& container);

}  // namespace coefficients

/// A JPEG image that is held as its coefficients, from which pixels come several times faster. The
/// file itself is written again, byte for byte, when it is first asked for.
class CoefficientFile : public ImageFile {
 public:
  /// `stored` is not trusted, and is checked when it is used.
  explicit CoefficientFile(Array stored) : ImageFile(std::move(stored), Kind::image) {}

  /// That form of an image file, or null if it would not give the same pixels as libjpeg on every
  /// CPU, or the same file. With `may_rewrite`, the file may be the baseline one that has the same
  /// coefficients and metadata. Throws DataError for any file that `validate` would refuse, unless
  /// it is no JPEG.
  static std::shared_ptr<const CoefficientFile> of(Bytes file, bool may_rewrite);

  std::unique_ptr<Decoder> open() const override {
    return open_coefficients(coefficients::Container(held()));
  }
  Bytes bytes() const override;

 private:
  mutable std::mutex mutex_;
  mutable std::optional<Array> file_;
};

/// The same, but left in its file, of which a crop reads and checks only the bands that it touches.
class UnreadCoefficientFile final : public CoefficientFile {
 public:
  /// `read_all` gives the whole stored form, checked, if that is ever asked for.
  UnreadCoefficientFile(coefficients::Unread stored, std::function<Array()> read_all)
      : CoefficientFile(Array()), stored_(std::move(stored)), read_all_(std::move(read_all)) {}

  std::unique_ptr<Decoder> open() const override;
  Bytes held() const override;

 private:
  coefficients::Unread stored_;
  std::function<Array()> read_all_;
  mutable std::mutex reading_;
  mutable std::optional<Array> all_;
};

/// The image of which `Picture::held` gave these bytes.
std::shared_ptr<const Encoded> from_held(std::string_view bytes);

}  // namespace stoker::image

#pragma once

#include <memory>

#include "image/axis.h"
#include "image/decoder.h"
#include "image/render.h"

namespace stoker::image {

/// An image with changes that are noted but not yet made, so that in the end only the pixels that
/// matter are decoded and each is touched once. A change that cannot join the noted ones, such as
/// a second resize, has those made first. The bytes are the same either way.
class View {
 public:
  /// Borrows the file, and reads only its header.
  explicit View(const ImageFile& file) { open(file); }
  explicit View(const Array& pixels) { reset(pixels); }
  /// Borrows the field's value.
  explicit View(const Field& field);

  Size size() const { return {vertical_.length, horizontal_.length}; }
  int channels() const { return channels_; }

  void set_decoding(const DecodeOptions& options);
  /// What `rect` covers outside the image gets the level `fill`.
  void crop(const Rect& rect, std::uint8_t fill = 0);
  void resize(Size size);
  void flip(bool vertical);

  /// Makes the changes and writes the result. Call one of these, once.
  void write(const OutputFormat& format, void* output);
  Array to_array();

  /// The type of what `to_array` gives.
  ArrayType array_type() const { return {DType::uint8, {size().height, size().width, channels_}}; }

 private:
  void open(const ImageFile& file);
  void reset(const Array& pixels);
  void set_size(Size size);
  bool is_padded() const { return horizontal_.is_padded() || vertical_.is_padded(); }
  bool is_scaled() const { return horizontal_.is_scaled() || vertical_.is_scaled(); }
  Pixels fetch(const Rect& region);

  /// The source is the decoder if there is one, and otherwise the array.
  std::unique_ptr<Decoder> decoder_;
  Header header_;
  Array array_;

  int channels_ = 3;
  Axis horizontal_;
  Axis vertical_;
  std::uint8_t fill_ = 0;
  bool changed_ = false;
};

}  // namespace stoker::image

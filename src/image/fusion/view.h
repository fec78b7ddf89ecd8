#pragma once

#include <memory>
#include <vector>

#include "image/codecs/decoder.h"
#include "image/fusion/axis.h"
#include "image/fusion/move.h"
#include "image/kernels/render.h"
#include "stoker/image/conversion.h"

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
  DType dtype() const { return header_.dtype; }
  /// Whether it is beyond the 8-bit kernels, by its type or its channels.
  bool is_deep() const { return dtype() != DType::uint8 || channels_ > max_channels; }

  void set_decoding(const DecodeOptions& options);
  void set_color(Color color);
  /// From now on every move is added to `log`, for what has to follow the image.
  void log_moves(std::vector<Move>* log) { log_ = log; }

  /// `rect` may reach outside the image.
  void crop(const Rect& rect, Fill fill = {});
  void resize(Size size, Interpolation interpolation = Interpolation::bilinear);
  void flip(bool vertical);
  /// Any other move. Its interpolation is nearest, bilinear or bicubic.
  void warp(const Affine& forward, Size size, Interpolation interpolation, Fill fill);

  /// Makes the changes so far, and gives height x width x channels to write into. Throws
  /// UsageError for a deep image.
  const Array& pixels();
  /// Goes on with these pixels, which nobody else may hold.
  void replace(const Array& pixels);

  /// Makes the changes and writes the result. Call one of these, once.
  void write(const OutputFormat& format, void* output);
  Array to_array();

  /// The type of what `to_array` gives.
  ArrayType array_type() const { return {dtype(), {size().height, size().width, channels_}}; }

 private:
  /// The squares of the source that each become a pixel, and how far before it they start.
  struct Squares {
    int side = 1;
    int left = 0;
    int top = 0;
  };

  void open(const ImageFile& file);
  /// The whole source, upright.
  Array source_as(DType dtype);
  void change_depth(DType dtype);
  void reset(const Array& pixels);
  void set_size(Size size);
  void note(const Affine& forward, Size size, const Fill& fill = {});
  bool is_padded() const { return horizontal_.is_padded() || vertical_.is_padded(); }
  bool is_scaled() const { return horizontal_.is_scaled() || vertical_.is_scaled(); }
  /// Has the decoder do as much of the resize as it can and may.
  Squares reduce_source();
  Pixels fetch(const Rect& region);
  /// Renders from this region of the source, which is empty if nothing but padding is left.
  void carry_out(RenderJob& job, const Rect& needed);

  /// The source is the decoder if there is one, and otherwise the array.
  std::unique_ptr<Decoder> decoder_;
  Header header_;
  Array array_;

  int channels_ = 3;
  Axis horizontal_;
  Axis vertical_;
  std::uint8_t fill_ = 0;
  Interpolation interpolation_ = Interpolation::bilinear;
  bool dct_scaling_ = false;
  bool changed_ = false;
  bool owns_array_ = false;
  std::vector<Move>* log_ = nullptr;
};

}  // namespace stoker::image

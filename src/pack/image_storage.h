#pragma once

#include <string>

#include "image/codecs/decoder.h"
#include "stoker/pack/pack.h"

namespace stoker {

/// Puts a sample's images and masks into the form in which a pack stores them, but for the
/// choices that it leaves to a SizeBudget. It decodes each, to
/// find damage while the file can still be named and mended, and not hours into training.
class StoreImages final : public Operation {
 public:
  /// Throws UsageError if the options for images are out of range or contradict each other.
  explicit StoreImages(PackOptions options);

  void apply(Sample& sample, Context& context) const override;
  std::string describe() const override { return "store images"; }

  /// The options that it follows, as in "max_side=256, raw". Empty for the defaults.
  std::string options_text() const;

  /// Removes the last field, which `apply` has added: the checksum that the sample had before. It
  /// tells the sample again under any options.
  static std::uint64_t take_mark(Sample& sample);

 private:
  /// Shrinks the images that are too large, and moves what follows the first.
  void shrink(Sample& sample) const;
  /// The pixels of a shrunk image, in the form that it had.
  Field::Value like(const Field& original, const Array& pixels) const;
  void store_image(Field& field) const;
  /// Validates an image file, and gives that form if the options and the file allow it.
  std::shared_ptr<const image::ImageFile> as_coefficients(Bytes file) const;

  PackOptions options_;
};

/// Keeps a source's image files, all together, within what the layout may add to their size. Some
/// forms of some files are only affordable by what the images before them have left.
class SizeBudget {
 public:
  explicit SizeBudget(PackLayout layout) : layout_(layout) {}

  /// Takes the samples that StoreImages gives, in order. Each image gets the best form that fits.
  void settle(Sample& sample);

 private:
  std::size_t limit() const;

  PackLayout layout_;
  std::size_t original_bytes_ = 0;
  std::size_t stored_bytes_ = 0;
};

}  // namespace stoker

#include "pack/image_storage.h"

#include <algorithm>
#include <utility>

#include "base/checks.h"
#include "base/encoding/checksum.h"
#include "base/encoding/text.h"
#include "base/numbers.h"
#include "base/values/objects.h"
#include "image/codecs/coefficients/coefficient_file.h"
#include "image/codecs/jpeg/jpeg_storage.h"
#include "image/codecs/plain_png.h"
#include "image/fusion/followers.h"
#include "image/fusion/targets.h"
#include "image/fusion/view.h"
#include "stoker/base/error.h"
#include "stoker/image/codec.h"

namespace stoker {
namespace {

using image::Size;

/// What `automatic` may grow to. It leaves some of 10% for the records around the images.
std::size_t size_with_coefficients(std::size_t size) { return size * 1098 / 1000; }

/// A file on its way from StoreImages to SizeBudget, with the forms that it could take.
struct Offer final : Encoded {
  explicit Offer(std::shared_ptr<const Encoded> file) : plain(std::move(file)) {}

  Array decode() const override { return plain->decode(); }
  Bytes bytes() const override { return plain->bytes(); }

  std::shared_ptr<const Encoded> plain;
  /// The quickest first. Both may be null.
  std::array<std::shared_ptr<const image::ImageFile>, 2> forms;
};

std::size_t stored_size(const image::ImageFile& file) {
  return file.held().size() + file.index().size();
}

bool is_file(const Field& field) {
  return dynamic_cast<const Picture*>(field.encoded()) != nullptr;
}

/// A mask may have been an image of another pack, in a form that only images can have.
Field::Value as_bare_file(const Field& mask) {
  const auto* file = dynamic_cast<const image::ImageFile*>(mask.encoded());
  return file != nullptr && file->kind() == Kind::image
             ? image::mask_from_bytes(text_of(file->bytes()))
             : mask.value;
}

Size capped(Size size, int max_side) {
  const std::int64_t longer = std::max(size.height, size.width);
  const auto scaled = [&](std::int64_t side) {
    return static_cast<int>(std::max<std::int64_t>((side * max_side + longer / 2) / longer, 1));
  };
  return longer <= max_side ? size : Size(scaled(size.height), scaled(size.width));
}

/// A grey file stays grey, and an array keeps its rank.
Array shrunk_pixels(const Field& field, image::View& view, Size size) {
  const auto* array = std::get_if<Array>(&field.value);
  const bool is_flat = array != nullptr && array->shape().rank() == 2;
  if (array == nullptr || is_flat) {
    view.set_color(image::Color::keep);
  }
  view.resize(size);
  const Array pixels = view.to_array();
  return is_flat ? pixels.view({pixels.dtype(), {size.height, size.width}}) : pixels;
}

/// A mask file becomes a PNG, if that gives the same array back.
Field::Value as_mask_file(const Array& mask) {
  const Shape& shape = mask.shape();
  const bool fits = shape.rank() == 2 || (shape[2] > 1 && shape[2] <= image::max_channels);
  if (!image::has_levels(mask.dtype()) || !fits) {
    return mask;
  }
  return image::mask_from_bytes(image::encode_png(mask));
}

void move_with_image(Sample& sample, Size start, const std::vector<image::Move>& moves) {
  const Sample before = sample;
  decode_masks(sample);
  image::move_followers(sample, start, moves);
  for (Field& field : sample.fields()) {
    if (field.kind == Kind::mask && is_file(before.field(field.name))) {
      field.value = as_mask_file(sample[field.name]);
    }
  }
}

/// As a move would, so that all samples' are alike.
void widen_coordinates(Sample& sample) {
  for (Field& field : sample.fields()) {
    auto* array = std::get_if<Array>(&field.value);
    if (array != nullptr && (field.kind == Kind::boxes || field.kind == Kind::points)) {
      *array = converted<float>(widened(*array));
    }
  }
}

}  // namespace

StoreImages::StoreImages(PackOptions options) : options_(std::move(options)) {
  if (options_.keep_files && (options_.raw || options_.max_side)) {
    throw UsageError("pack: keep_files cannot be combined with ",
                     options_.raw ? "raw" : "max_side");
  }
  if (options_.raw && options_.layout != PackLayout::automatic) {
    throw UsageError("pack: layout is for JPEGs that stay encoded, and does nothing with raw");
  }
  check_at_least("pack: max_side", options_.max_side.value_or(1), 1);
  check_between("pack: quality", options_.quality, 1, 100);
  if (options_.quality != PackOptions().quality && (options_.raw || !options_.max_side)) {
    throw UsageError("pack: quality is for the JPEGs that max_side shrinks, and does nothing ",
                     options_.raw ? "with raw" : "without it");
  }
}

std::string StoreImages::options_text() const {
  std::vector<std::string> options;
  if (options_.max_side) {
    options.push_back(concat("max_side=", *options_.max_side));
  }
  if (options_.raw || options_.keep_files) {
    options.emplace_back(options_.raw ? "raw" : "keep_files");
  } else if (options_.max_side) {
    options.push_back(concat("quality=", options_.quality));
  }
  if (options_.layout != PackLayout::automatic) {
    options.emplace_back(options_.layout == PackLayout::fast ? "layout=fast" : "layout=indexed");
  }
  return join(options, ", ");
}

void StoreImages::apply(Sample& sample, Context& /*context*/) const {
  refuse_objects(sample);
  for (Field& field : sample.fields()) {
    if (field.encoded() != nullptr && !is_file(field)) {
      field.value = field.encoded()->decode();
    }
  }
  Hasher hasher;
  hasher.add(sample);
  if (options_.max_side) {
    shrink(sample);
  }
  // Masks go first, since only an image's file says how they are turned.
  for (Field& field : sample.fields()) {
    if (field.kind == Kind::mask && is_file(field)) {
      const Array mask = decoded_mask(sample, field);
      field.value = options_.raw ? mask : as_bare_file(field);
    }
  }
  for (Field& field : sample.fields()) {
    if (field.kind == Kind::image && is_file(field)) {
      store_image(field);
    }
  }
  sample.fields().emplace_back("mark", hasher.value());
}

std::uint64_t StoreImages::take_mark(Sample& sample) {
  const auto mark = std::get<Array>(sample.fields().back().value).item<std::int64_t>();
  sample.fields().pop_back();
  return static_cast<std::uint64_t>(mark);
}

void StoreImages::shrink(Sample& sample) const {
  image::recognize_targets(sample);
  const Sample before = sample;
  std::vector<Field> shrunk;
  std::optional<Size> first_size;
  bool are_of_one_size = true;
  std::vector<image::Move> moves;
  for (const Field& field : before.fields()) {
    if (field.kind != Kind::image) {
      continue;
    }
    image::View view(field);
    view.log_moves(first_size ? nullptr : &moves);
    first_size = first_size.value_or(view.size());
    are_of_one_size &= view.size() == first_size;
    if (const Size size = capped(view.size(), *options_.max_side); size != view.size()) {
      shrunk.emplace_back(field.name, like(field, shrunk_pixels(field, view, size)), Kind::image);
    }
  }
  if (!first_size || shrunk.empty()) {
    widen_coordinates(sample);
    return;
  }
  if (!are_of_one_size && std::ranges::any_of(sample.fields(), image::follows_image)) {
    throw UsageError("max_side cannot tell which of a sample's images, of different sizes, its ",
                     "masks, boxes and points belong to; resize them in the flow");
  }
  image::refuse_unmoved_targets(sample, *first_size);
  move_with_image(sample, *first_size, moves);
  for (Field& field : shrunk) {
    sample.set(std::move(field));
  }
}

Field::Value StoreImages::like(const Field& original, const Array& pixels) const {
  if (!is_file(original) || (pixels.shape()[2] != 1 && pixels.shape()[2] != 3)) {
    return pixels;  // A PNG would take a further band for alpha.
  }
  if (options_.raw || !image::has_levels(pixels.dtype())) {
    image::View view(pixels);
    view.set_color(image::Color::rgb);
    return view.to_array();
  }
  return image::format_of(original.encoded()->bytes()) == "JPEG"
             ? image::from_bytes(image::encode_jpeg(image::pixels_of(pixels), options_.quality))
             : image::from_bytes(image::encode_png(pixels));
}

void StoreImages::store_image(Field& field) const {
  if (options_.raw) {
    field.value = field.encoded()->decode();
    return;
  }
  const Bytes file = field.encoded()->bytes();
  const auto coefficients = as_coefficients(file);
  if (const auto plain = options_.keep_files ? std::nullopt : image::as_plain_png(file)) {
    field.value = image::from_bytes(*plain);
    return;
  }
  // A copy, so that an index which the image came with is not passed on unchecked.
  const auto offer = std::make_shared<Offer>(image::from_bytes(text_of(file)));
  const bool is_settled =
      coefficients && (options_.layout == PackLayout::fast ||
                       stored_size(*coefficients) <= size_with_coefficients(file.size()));
  offer->forms = {coefficients,
                  is_settled ? nullptr : image::indexed_jpeg(file, !options_.keep_files)};
  field.value = std::shared_ptr<const Encoded>(offer);
}

std::shared_ptr<const image::ImageFile> StoreImages::as_coefficients(Bytes file) const {
  const bool is_fast = options_.layout == PackLayout::fast;
  if (options_.layout == PackLayout::indexed || image::format_of(file) != "JPEG" ||
      (!is_fast && file.size() < image::least_jpeg_size)) {
    image::validate(file);
    return nullptr;
  }
  // Unless it is asked for, this layout changes no file that an index would have left as it is.
  const bool may_rewrite = !options_.keep_files && (is_fast || !image::is_baseline(file));
  return image::CoefficientFile::of(file, may_rewrite);
}

std::size_t SizeBudget::limit() const {
  return layout_ == PackLayout::indexed ? image::grown_size(original_bytes_)
         : layout_ == PackLayout::fast  ? SIZE_MAX
                                        : size_with_coefficients(original_bytes_);
}

void SizeBudget::settle(Sample& sample) {
  for (Field& field : sample.fields()) {
    if (const auto* offer = dynamic_cast<const Offer*>(field.encoded())) {
      original_bytes_ += offer->bytes().size();
      const auto* form = std::ranges::find_if(offer->forms, [&](const auto& file) {
        return file && stored_bytes_ + stored_size(*file) <= limit();
      });
      const bool fits = form != offer->forms.end();
      stored_bytes_ += fits ? stored_size(**form) : offer->bytes().size();
      field.value = std::shared_ptr<const Encoded>(fits ? *form : offer->plain);
    }
  }
}

}  // namespace stoker

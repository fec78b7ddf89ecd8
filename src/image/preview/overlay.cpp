#include "image/preview/overlay.h"

#include <algorithm>
#include <cmath>

#include "base/values/elements.h"
#include "image/fusion/box_rows.h"
#include "image/fusion/followers.h"
#include "image/fusion/view.h"

namespace stoker::image {
namespace {

constexpr std::array<Rgb, 8> class_colors = {{{255, 90, 90},
                                              {80, 220, 100},
                                              {90, 160, 255},
                                              {255, 220, 60},
                                              {230, 110, 255},
                                              {60, 230, 230},
                                              {255, 160, 60},
                                              {200, 255, 160}}};
constexpr double mask_opacity = 0.45;

const Rgb& color_of(std::uint64_t number) { return class_colors[number % class_colors.size()]; }

/// Undoes ToTensor. Values beyond 0..1 are stretched, since mean and std are not known here.
Array as_pixels(const Array& image) {
  const Shape& shape = image.shape();
  const bool is_planar = shape.rank() == 3 && shape[0] <= max_channels &&
                         (shape[2] > max_channels || is_floating(image.dtype()));
  if ((image.dtype() == DType::uint8 && !is_planar) || shape.rank() < 2 || shape.rank() > 3) {
    return image;
  }
  const Array floats = converted<float>(image);
  const std::span<float> values = floats.values<float>();
  Range range = {0, image.dtype() == DType::uint8 ? 255.0 : 1.0};
  for (const float value : values) {
    range = {std::min<double>(range[0], value), std::max<double>(range[1], value)};
  }
  Array pixels({DType::uint8, is_planar ? Shape{shape[1], shape[2], shape[0]} : shape});
  const bool is_in_order = !is_planar || image.type().layout == Layout::channels_last;
  for (std::int64_t at = 0; at < std::ssize(values); ++at) {
    const float value =
        values[is_in_order ? at : at % shape[0] * shape[1] * shape[2] + at / shape[0]];
    pixels.data()[at] =
        static_cast<std::uint8_t>(std::lround(255 * (value - range[0]) / (range[1] - range[0])));
  }
  return pixels;
}

std::string view_of(const std::string& name) { return name.substr(0, name.rfind('.') + 1); }

/// A field goes with the images of its own view, and with all if that has none, as in
/// "target.boxes".
bool goes_with(const Sample& sample, const Field& field, const Field& image) {
  return view_of(field.name) == view_of(image.name) ||
         std::ranges::none_of(sample.fields(), [&](const Field& other) {
           return other.kind == Kind::image && view_of(other.name) == view_of(field.name);
         });
}

void draw_mask(const Canvas& canvas, const Array& mask, bool is_stack, int side) {
  const bool is_soft = is_floating(mask.dtype());
  const Array floats = converted<float>(mask);
  const std::span<float> values = floats.values<float>();
  const std::int64_t area = std::int64_t{side} * side;
  const std::int64_t layers = std::ssize(values) / area;
  for (std::int64_t at = 0; at < std::ssize(values); ++at) {
    const std::int64_t pixel = is_stack ? at % area : at / layers;
    const std::int64_t layer = is_stack ? at / area : at % layers;
    const std::int64_t number =
        is_soft || layers > 1 || is_stack ? layer : std::llround(values[at]);
    if (values[at] > 0) {
      canvas.fill({static_cast<int>(pixel % side), static_cast<int>(pixel / side), 1, 1},
                  color_of(number), mask_opacity * std::min(values[at], 1.0F));
    }
  }
}

void draw_boxes(const Canvas& canvas, const Sample& sample, const Field& boxes,
                const std::vector<std::string>& classes) {
  const auto labels = std::ranges::find_if(sample.fields(), [&](const Field& field) {
    return field.name.find("label") != std::string::npos && belongs_to_boxes(sample, field, boxes);
  });
  const std::span<float> edges = sample[boxes.name].values<float>();
  for (std::size_t index = 0; 4 * index < edges.size(); ++index) {
    const auto edge = [&](int which) {
      return static_cast<int>(std::lround(std::clamp(edges[4 * index + which], -1e6F, 1e6F)));
    };
    canvas.outline({edge(0), edge(1), edge(2) - edge(0), edge(3) - edge(1)}, color_of(index));
    if (labels == sample.fields().end()) {
      continue;
    }
    const auto* numbers = std::get_if<Array>(&labels->value);
    const std::string name =
        numbers == nullptr
            ? sample.texts(labels->name)[index]
            : class_name(converted<std::int64_t>(*numbers).values<std::int64_t>()[index], classes);
    // Above the box if there is room, so that a small object stays in sight.
    canvas.write(name, edge(0), std::max(edge(1) - Canvas::line_height + 1, 0), {},
                 color_of(index));
  }
}

void draw_points(const Canvas& canvas, const Array& points) {
  const std::span<float> values = points.values<float>();
  const std::size_t width = points.shape().extents().back();
  for (std::size_t at = 0; at < values.size(); at += width) {
    const bool is_near = std::abs(values[at]) + std::abs(values[at + 1]) < 1e6;
    if (is_near && (width == 2 || values[at + 2] > 0)) {
      const Rect dot{static_cast<int>(values[at]) - 2, static_cast<int>(values[at + 1]) - 2, 5, 5};
      canvas.fill(dot, {255, 255, 255});
      canvas.outline(dot, {});
    }
  }
}

}  // namespace

std::string class_name(std::int64_t label, const std::vector<std::string>& classes) {
  return label >= 0 && label < std::ssize(classes) ? classes[label] : std::to_string(label);
}

Array draw_sample(const Sample& sample, const Field& field, int side,
                  const std::vector<std::string>& classes) {
  View view(as_pixels(sample[field.name]));
  view.set_decoding({});
  const Size start = view.size();
  const double scale = static_cast<double>(side) / std::max(start.height, start.width);
  const Size size(std::max(static_cast<int>(std::lround(start.height * scale)), 1),
                  std::max(static_cast<int>(std::lround(start.width * scale)), 1));
  std::vector<Move> moves;
  view.log_moves(&moves);
  view.resize(size, scale >= 2 ? Interpolation::nearest : Interpolation::bilinear);
  view.crop({(size.width - side) / 2, (size.height - side) / 2, side, side}, {backdrop[0]});
  Array cell = view.to_array();

  Sample own = sample;
  std::erase_if(own.fields(), [&](const Field& other) { return !goes_with(sample, other, field); });
  move_followers(own, start, moves);
  const Canvas canvas(cell);
  for (const Kind kind : {Kind::mask, Kind::boxes, Kind::points}) {
    for (const Field& other : own.fields()) {
      if (other.kind == kind && kind == Kind::mask) {
        draw_mask(canvas, own[other.name], is_mask_stack(own, other, side), side);
      } else if (other.kind == kind) {
        kind == Kind::boxes ? draw_boxes(canvas, own, other, classes)
                            : draw_points(canvas, own[other.name]);
      }
    }
  }
  return cell;
}

}  // namespace stoker::image

// The operations at the two ends of a run: from a file to pixels, and from pixels to a tensor.
#include <algorithm>
#include <cmath>

#include "base/encoding/text.h"
#include "base/lists.h"
#include "image/fusion/step.h"
#include "image/ops/parameters.h"
#include "stoker/base/error.h"

namespace stoker::image {
namespace {

Step decode_step(const DecodeOptions& options) {
  if (options.dtype && !has_levels(*options.dtype)) {
    throw UsageError("Decode: dtype must be uint8 or uint16, not ", name_of(*options.dtype));
  }
  constexpr std::array<std::string_view, 3> colors = {"rgb", "grey", "keep"};
  // Checkpoints hold this text, and in those of programs that ask for uint8 it names no type.
  return {.description = concat("Decode(", colors.at(static_cast<std::size_t>(options.color)),
                                options.dtype == DType::uint16 ? ", uint16" : "",
                                options.dct_scaling ? ", dct_scaling" : "",
                                options.orient ? ")" : ", orient=false)"),
          .apply = [=](View& view, Random& /*unused*/) { view.set_decoding(options); },
          .effect = Effect::changes_levels,
          .ignores_orientation = !options.orient};
}

std::string list_text(const std::vector<double>& values) {
  return "[" + join(list_of(values, format_exact), ", ") + "]";
}

void check_statistics(const std::vector<double>& mean, const std::vector<double>& deviation) {
  const std::size_t channels = std::max(mean.size(), deviation.size());
  const auto fits = [&](std::size_t count) { return count == 1 || count == channels; };
  if (channels < 1 || !fits(mean.size()) || !fits(deviation.size())) {
    throw UsageError("ToTensor: mean and std need one value, or one for each channel, not ",
                     mean.size(), " and ", deviation.size());
  }
  if (!std::ranges::all_of(mean, [](double value) { return std::abs(value) <= 1; })) {
    throw UsageError("ToTensor: expected mean on the scale 0..1, got ", list_text(mean));
  }
  if (!std::ranges::all_of(deviation, [](double value) { return value > 0 && value < HUGE_VAL; })) {
    throw UsageError("ToTensor: std must be above 0, not ", list_text(deviation));
  }
}

OutputFormat tensor_format(const std::vector<double>& mean, const std::vector<double>& deviation,
                           const ToTensorOptions& options) {
  OutputFormat format;
  format.as_float = options.dtype == DType::float32;
  format.planar = !options.channels_last;
  for (std::size_t channel = 0; channel < max_channels; ++channel) {
    format.offset[channel] = static_cast<float>(255 * mean[channel % mean.size()]);
    format.scale[channel] = static_cast<float>(1 / (255 * deviation[channel % deviation.size()]));
  }
  return format;
}

Step tensor_step(const std::vector<double>& mean, const std::vector<double>& deviation,
                 const ToTensorOptions& options) {
  check_statistics(mean, deviation);
  const bool normalizes = mean != std::vector{0.0} || deviation != std::vector{1.0};
  if (options.dtype != DType::float32 && options.dtype != DType::uint8) {
    throw UsageError("ToTensor: dtype must be float32 or uint8, not ", name_of(options.dtype));
  }
  if (options.dtype == DType::uint8 && normalizes) {
    throw UsageError("ToTensor: uint8 cannot be normalized; leave out mean and std");
  }
  const auto channels = static_cast<int>(std::max(mean.size(), deviation.size()));
  const auto check = [=](View& view, Random& /*unused*/) {
    if (view.dtype() != DType::uint8 && options.dtype == DType::uint8) {
      throw UsageError("a ", 8 * size_of(view.dtype()), "-bit image of ", name_of(view.dtype()),
                       " does not fit in uint8; ask for float32");
    }
    if (channels != 1 && channels != view.channels()) {
      throw DataError("ToTensor has mean and std for ", channels, " channels, but the image has ",
                      view.channels());
    }
  };
  const OutputFormat format = tensor_format(mean, deviation, options);
  const Layout layout = options.channels_last ? Layout::channels_last : Layout::row_major;
  const auto write = [=](View& view, std::string_view field, Context& context) {
    const Shape shape{view.channels(), view.size().height, view.size().width};
    Array tensor = context.allocate(field, {options.dtype, shape, layout});
    OutputFormat with_statistics = format;
    with_statistics.mean = mean;
    with_statistics.deviation = deviation;
    view.write(with_statistics, tensor.data());
    return tensor;
  };
  const std::string values = normalizes ? concat(list_text(mean), ", ", list_text(deviation))
                                        : std::string(name_of(options.dtype));
  return {
      .description = concat("ToTensor(", values, options.channels_last ? ", channels_last)" : ")"),
      .apply = check,
      .effect = Effect::changes_levels,
      .write = write};
}

void standardize(float* values, std::int64_t count, std::int64_t stride, bool min_max) {
  double sum = 0;
  double squares = 0;
  float least = HUGE_VALF;
  float greatest = -HUGE_VALF;
  for (std::int64_t index = 0; index < count; ++index) {
    const float value = values[index * stride];
    sum += value;
    squares += static_cast<double>(value) * value;
    least = std::min(least, value);
    greatest = std::max(greatest, value);
  }
  const auto size = static_cast<double>(count);
  const double variance = std::max(squares / size - sum * sum / (size * size), 0.0);
  const float offset = min_max ? least : static_cast<float>(sum / size);
  const float spread = min_max ? greatest - least : static_cast<float>(std::sqrt(variance));
  const float scale = greatest > least && spread > 0 ? 1 / spread : 0;
  for (std::int64_t index = 0; index < count; ++index) {
    values[index * stride] = (values[index * stride] - offset) * scale;
  }
}

}  // namespace

void Standardize::apply(Sample& sample, Context& /*context*/) const {
  bool found = false;
  for (Field& field : sample.fields()) {
    auto* tensor = field.kind == Kind::image ? std::get_if<Array>(&field.value) : nullptr;
    if (tensor == nullptr || tensor->dtype() != DType::float32 || tensor->shape().rank() != 3) {
      continue;
    }
    if (const Shape& shape = tensor->shape();
        options_.per_channel && shape[0] > max_channels && shape[2] <= max_channels) {
      throw UsageError("Standardize expected channels x height x width, got ", shape,
                       "; put it after ToTensor");
    }
    found = true;
    const std::int64_t parts = options_.per_channel ? tensor->shape()[0] : 1;
    const std::vector<std::int64_t> strides = tensor->strides();
    for (std::int64_t part = 0; part < parts; ++part) {
      standardize(tensor->values<float>().data() + part * strides[0],
                  tensor->shape().element_count() / parts, parts == 1 ? 1 : strides[2],
                  options_.min_max);
    }
  }
  if (!found) {
    throw UsageError("Standardize found no float32 image; put it between ToTensor and batch");
  }
}

std::string Standardize::describe() const {
  return Parameters("Standardize")
      .flag("per_channel", options_.per_channel)
      .flag("min_max", options_.min_max)
      .text();
}

Decode::Decode(const DecodeOptions& options) : ImageOperation(decode_step(options)) {}

ToTensor::ToTensor(const ToTensorOptions& options) : ToTensor({0.0}, {1.0}, options) {}

ToTensor::ToTensor(const std::vector<double>& mean, const std::vector<double>& std,
                   const ToTensorOptions& options)
    : ImageOperation(tensor_step(mean, std, options)) {}

}  // namespace stoker::image

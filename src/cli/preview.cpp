#include <algorithm>
#include <cmath>
#include <iostream>

#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "image/view.h"
#include "stoker/stoker.h"

namespace stoker::cli {
namespace {

constexpr int gap = 4;
constexpr std::uint8_t background = 32;

/// The whole image, scaled to fit a square of `side` and centred in it.
Array fitted(const Field& field, int side) {
  image::View view(field);
  view.set_decoding({});
  const double scale = static_cast<double>(side) / std::max(view.size().height, view.size().width);
  const auto scaled = [&](int length) {
    return std::max(static_cast<int>(std::lround(length * scale)), 1);
  };
  const image::Size size(scaled(view.size().height), scaled(view.size().width));
  view.resize(size);
  view.crop({(size.width - side) / 2, (size.height - side) / 2, side, side}, background);
  return view.to_array();
}

class FitInCell final : public Operation {
 public:
  explicit FitInCell(int side) : side_(side) {}

  void apply(Sample& sample, Context& /*context*/) const override {
    const auto found = std::ranges::find(sample.fields(), Kind::image, &Field::kind);
    if (found == sample.fields().end()) {
      throw UsageError("there is no image to draw among the fields ", quoted_list(sample.names()));
    }
    sample.set({"image", fitted(*found, side_)});
  }
  std::string describe() const override { return "fit in a cell"; }

 private:
  int side_;
};

std::string caption(const Sample& sample, const std::vector<std::string>& classes) {
  const Field* field = sample.find("label");
  const auto* label = field == nullptr ? nullptr : std::get_if<Array>(&field->value);
  if (label == nullptr || label->type() != ArrayType{DType::int64, {}}) {
    return sample.origin().empty() ? "-" : sample.origin();
  }
  const auto number = label->item<std::int64_t>();
  return number >= 0 && number < std::ssize(classes) ? classes[number] : std::to_string(number);
}

void paste(const Array& cell, const Array& grid, std::int64_t left, std::int64_t top) {
  for (std::int64_t y = 0; y < cell.shape()[0]; ++y) {
    std::ranges::copy(cell.row(y).bytes(), grid.row(top + y).row(left).data());
  }
}

}  // namespace

void run_preview(const PreviewArguments& arguments) {
  check_local(arguments.output);
  if (lower_case(fs::path(arguments.output).extension().string()) != ".png") {
    throw UsageError(arguments.output, ": the grid is a PNG, so its name must end in .png");
  }
  const DataFlow source = open(arguments.path).seed(arguments.seed);
  const DataFlow flow =
      with_recipe(arguments.in_order ? source : source.shuffle(), arguments.recipe, arguments.size)
          .map(FitInCell(arguments.size));
  const std::vector<std::string> classes = flow.classes();
  const std::int64_t count = std::min<std::int64_t>(arguments.count, flow.size());
  if (count == 0) {
    throw DataError(arguments.path, ": there are no samples to draw");
  }
  const std::int64_t columns =
      std::min(count, std::max<std::int64_t>(8, std::llround(std::sqrt(count))));
  const std::int64_t pitch = arguments.size + gap;
  const Array grid(
      {DType::uint8, {(count + columns - 1) / columns * pitch + gap, columns * pitch + gap, 3}});
  std::ranges::fill(grid.bytes(), background);

  std::string captions;
  std::int64_t index = 0;
  for (const Sample& sample : flow.epoch(0)) {
    paste(sample["image"], grid, gap + index % columns * pitch, gap + index / columns * pitch);
    ++index;
    captions += caption(sample, classes) + (index % columns == 0 || index == count ? "\n" : " | ");
    if (index == count) {
      break;
    }
  }
  replace_file(arguments.output, image::encode_png(grid));
  std::cout << printable(captions + "Wrote " + arguments.output) << "\n";
}

}  // namespace stoker::cli

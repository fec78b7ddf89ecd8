// Random chains of operations on a scene with masks, boxes and points.
#include <hwy/targets.h>

#include <cmath>

#include "support/support.h"

namespace stoker::image {
namespace {

constexpr int side = 96;
constexpr int object_side = 24;

/// Squares in a grid, each drawn into the mask with its label and into the image with a level.
Sample scene(int count) {
  const Array mask({DType::uint8, {side, side}});
  std::ranges::fill(mask.bytes(), 0);
  std::vector<float> boxes;
  std::vector<float> centres;
  std::vector<std::int64_t> labels;
  for (int object = 0; object < count; ++object) {
    const int x = 4 + object % 3 * 32;
    const int y = 4 + object / 3 * 32;
    for (int row = y; row < y + object_side; ++row) {
      std::fill_n(mask.row(row).data() + x, object_side, 25 * (object + 1));
    }
    for (const int edge : {x, y, x + object_side, y + object_side}) {
      boxes.push_back(static_cast<float>(edge));
    }
    centres.insert(centres.end(), {x + object_side / 2.0F, y + object_side / 2.0F, 1});
    labels.push_back(25 * (object + 1));
  }
  return {{"image", mask.copy()},
          {"mask", mask},
          {"boxes", Array::of(boxes, {count, 4})},
          {"labels", Array::of(labels)},
          {"points", Array::of(centres, {count, 3})}};
}

OperationPointer any_move(bool may_turn) {
  const auto interpolation = static_cast<Interpolation>(pick(0, 1));
  const std::vector<OperationPointer> moves = {
      make_operation(RandomFlip(0.5, {.vertical = pick(0, 1) == 1})),
      make_operation(RandomTranspose()),
      make_operation(Resize(pick(80, 130), pick(80, 130), static_cast<Interpolation>(pick(0, 2)))),
      make_operation(RandomResize(80, 120)),
      make_operation(RandomResizedCrop(pick(80, 110), {.scale = {0.3, 1}})),
      make_operation(RandomCrop(pick(60, 100), {.padding = 3, .pad_if_needed = true})),
      make_operation(CenterCrop(pick(60, 100))),
      make_operation(Pad({pick(0, 9), pick(0, 9), pick(0, 9), pick(0, 9)})),
      make_operation(RandomAffine({.translate = {0.3, 0.3}})),
      make_operation(RandomRotation(180, {.step = 90, .bounds = Bounds::expand})),
      make_operation(RandomRotation(180, {0, static_cast<Bounds>(pick(0, 2)), interpolation})),
      make_operation(RandomAffine({30, {0.1, 0.1}, {0.9, 1.2}, 10, 10, interpolation})),
      make_operation(RandAugment(2, 15, {.operations = {"ShearX", "Rotate", "TranslateY"}}))};
  const OperationPointer& move = moves[pick(0, may_turn ? 12 : 9)];
  return pick(0, 4) == 0 ? make_operation(RandomApply(move)) : move;
}

/// x0, y0, x1, y1 of a label's pixels; empty if there are none.
std::vector<double> bounds_in(const Array& mask, std::int64_t label) {
  std::vector<double> bounds;
  for (int y = 0; y < mask.shape()[0]; ++y) {
    const std::uint8_t* row = mask.data() + y * mask.shape()[1];
    for (int x = 0; x < mask.shape()[1]; ++x) {
      if (row[x] == label) {
        bounds = bounds.empty() ? std::vector<double>{1.0 * x, 1.0 * y, 0, 0} : bounds;
        bounds = {std::min<double>(bounds[0], x), bounds[1], std::max(bounds[2], x + 1.0), y + 1.0};
      }
    }
  }
  return bounds;
}

/// A box holds its object's pixels. If nothing was turned, it also fits them closely.
void expect_boxes_fit(const Sample& sample, int count, double slack, bool is_tight) {
  const std::span<std::int64_t> labels = sample["labels"].values<std::int64_t>();
  ASSERT_EQ(sample["boxes"].shape(), (Shape{std::ssize(labels), 4}));
  for (std::int64_t label = 25; label <= 25 * count; label += 25) {
    const std::vector<double> bounds = bounds_in(sample["mask"], label);
    const auto found = std::ranges::find(labels, label);
    if (found == labels.end()) {
      EXPECT_TRUE(bounds.empty() || !is_tight ||
                  std::min(bounds[2] - bounds[0], bounds[3] - bounds[1]) <= slack);
      continue;
    }
    const std::span<float> box = sample["boxes"].row(found - labels.begin()).values<float>();
    EXPECT_TRUE(box[0] >= 0 && box[1] >= 0 && box[2] <= sample["mask"].shape()[1] &&
                box[3] <= sample["mask"].shape()[0]);
    if (bounds.empty()) {
      EXPECT_TRUE(!is_tight || std::min(box[2] - box[0], box[3] - box[1]) <= slack);
    }
    for (std::size_t edge = 0; edge < bounds.size(); ++edge) {
      const double beyond = edge < 2 ? bounds[edge] - box[edge] : box[edge] - bounds[edge];
      EXPECT_GE(beyond, -slack);
      EXPECT_LE(beyond, is_tight ? slack : HUGE_VAL);
    }
  }
}

/// Counts the visible points, and those under which the mask and the image show their object.
void count_points(const Sample& sample, int& visible, int& in_place) {
  const Array& mask = sample["mask"];
  for (std::int64_t object = 0; object < sample["points"].shape()[0]; ++object) {
    const std::span<float> point = sample["points"].row(object).values<float>();
    const std::int64_t at =
        std::min<std::int64_t>(point[1], mask.shape()[0] - 1) * mask.shape()[1] +
        std::min<std::int64_t>(point[0], mask.shape()[1] - 1);
    if (point[2] == 0) {
      continue;
    }
    ++visible;
    const Array& image = sample["image"];
    const int level = image.data()[at * image.bytes().size() / mask.bytes().size()];
    // Right on the edge of a crop, the pixel may be padding that a later step has added.
    EXPECT_THAT(mask.data()[at], testing::AnyOf(0, 25 * (object + 1)));
    in_place +=
        mask.data()[at] == 25 * (object + 1) && std::abs(level - mask.data()[at]) < 3 ? 1 : 0;
  }
}

TEST(Followers, BoxesAndPointsStayOnTheirMaskThroughRandomChains) {
  int visible = 0;
  int in_place = 0;
  check_property(
      [&] {
        const int count = pick(0, 9);
        const bool may_turn = pick(0, 1) == 1;
        DataFlow flow = from_items(std::vector{scene(count)}).seed(pick(0, 999));
        DataFlow unfused = flow;
        const int length = pick(1, 4);
        for (int step = 0; step < length; ++step) {
          const OperationPointer move = any_move(may_turn);
          flow = flow.map(move);
          unfused = unfused.map([](Sample sample) { return sample; }, move);
        }
        SCOPED_TRACE(flow.describe());
        const Sample sample = collect(flow.epoch(0)).at(0);
        EXPECT_EQ(sample, collect(unfused.epoch(0)).at(0));
        expect_boxes_fit(sample, count, 1.0 * length, !may_turn);
        count_points(sample, visible, in_place);
      },
      400);
  EXPECT_GT(visible, 800);
  EXPECT_GT(in_place, 0.98 * visible);
}

TEST(Kernels, EverySimdTargetGivesTheSameBytesFusedOrNot) {
  check_property(
      [] {
        const DataFlow source = from_items(std::vector<Sample>(
            4, {{"image", noise(pick(1, 20), pick(1, 70), pick(0, 1) * 2 + 1, pick(0, 99))}}));
        const auto interpolation = static_cast<Interpolation>(pick(0, 1));
        const std::vector<OperationPointer> operations = {
            make_operation(RandomFlip()),
            make_operation(ColorJitter({0.9, 0.9, 0.9, 0.5})),
            make_operation(GaussianBlur(2 * pick(0, 5) + 1)),
            make_operation(RandomAffine({180, {0.2, 0.2}, {0.5, 2}, 20, 0, interpolation, 77})),
            make_operation(TrivialAugment({.interpolation = interpolation})),
            make_operation(RandomErasing())};
        DataFlow unfused = source.seed(pick(0, 99));
        const DataFlow fused = unfused.map(operations);
        for (const OperationPointer& operation : operations) {
          unfused = unfused.map([](Sample sample) { return sample; }, operation);
        }
        const std::vector<Sample> expected = collect(unfused.epoch(0));
        for (const auto target : hwy::SupportedAndGeneratedTargets()) {
          hwy::SetSupportedTargetsForTest(target);
          EXPECT_EQ(collect(fused.prefetch({.threads = 0}).epoch(0)), expected)
              << hwy::TargetName(target);
        }
        hwy::SetSupportedTargetsForTest(0);
      },
      150);
}

/// A user's own operation, which writes straight into the batch.
class Stamp final : public Operation {
 public:
  void apply(Sample& sample, Context& context) const override {
    const Array stamp = context.allocate("stamp", {DType::int64, {}});
    stamp.values<std::int64_t>()[0] = context.next_random().integer(0, 1'000'000);
    sample.set("stamp", stamp);
  }
  std::string describe() const override { return "Stamp"; }
  int random_stages() const override { return 1; }
};

TEST(Composition, TakesAUsersOperationsAndFunctions) {
  const auto same = [](Sample sample) { return sample; };
  const Views views({{"a", {Stamp(), same}}, {"b", OneOf({Stamp(), {same, Stamp()}})}});
  const Batch batch = collect(numbers(20).map(views, Stamp()).batch(20)).at(0);
  EXPECT_THAT(batch.names(), ElementsAre("id", "a.stamp", "b.stamp", "stamp"));
  std::set<std::int64_t> stamps;
  for (const char* name : {"a.stamp", "b.stamp", "stamp"}) {
    stamps.insert(batch[name].values<std::int64_t>().begin(),
                  batch[name].values<std::int64_t>().end());
  }
  EXPECT_EQ(stamps.size(), 60);
}

}  // namespace
}  // namespace stoker::image

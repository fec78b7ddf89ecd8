#include <algorithm>
#include <set>

#include "base/encoding/checksum.h"
#include "support/jpeg_writer.h"
#include "support/support.h"

namespace stoker::image {
namespace {

DataFlow copies(const Field::Value& image, int count = 1) {
  return from_items(std::vector(count, Sample{{"image", image}}));
}

OperationPointer any_operation() {
  const Size size(pick(1, 50), pick(1, 50));
  switch (pick(0, 7)) {
    case 0:
      return make_operation(Resize(pick(1, 20)));
    case 1:
      return make_operation(Resize(size.height, size.width));
    case 2:
      return make_operation(CenterCrop(size));
    case 3:
      return make_operation(
          RandomCrop(size, {pick(0, 12), true, static_cast<std::uint8_t>(pick(0, 1) * 200)}));
    case 4:
      return make_operation(RandomResizedCrop(size));
    case 5:
      return make_operation(Decode({static_cast<Color>(pick(0, 1))}));
    default:
      return make_operation(RandomFlip(0.5, {.vertical = pick(0, 1) == 1}));
  }
}

/// Stands between two operations to keep them from fusing.
Sample barrier(Sample sample) { return sample; }

TEST(Operations, FusedAndUnfusedChainsGiveTheSameBytes) {
  check_property(
      [] {
        const Array pixels = noise(pick(1, 60), pick(1, 60), 3, pick(0, 99));
        const DataFlow source =
            pick(0, 1) == 0
                ? copies(pixels, 4)
                : copies(from_bytes(encode_jpeg(pixels, {.orientation = pick(0, 8)})), 4);
        std::vector<OperationPointer> operations(pick(1, 5));
        std::ranges::generate(operations, any_operation);
        operations.push_back(
            make_operation(ToTensor({0.4}, {0.3}, {.channels_last = pick(0, 1) == 1})));
        const DataFlow fused = source.map(operations);
        DataFlow unfused = source;
        for (const OperationPointer& operation : operations) {
          unfused = unfused.map(barrier, operation);
        }
        EXPECT_EQ(fused.stats().stages.size(), 3);
        EXPECT_EQ(collect(fused.epoch(0)), collect(unfused.epoch(0))) << fused.describe();
      },
      1000);
}

TEST(Operations, CropsDifferBySampleAndEpochButNotByThreads) {
  const DataFlow flow =
      copies(from_bytes(encode_jpeg(noise(90, 120, 3))), 64)
          .map(RandomResizedCrop(32), RandomFlip(), ToTensor(imagenet_mean, imagenet_std));
  std::set<std::uint64_t> crops;
  for (const int epoch : {0, 1}) {
    const auto singles = collect(flow.prefetch({.threads = 0}).epoch(epoch));
    for (const int threads : {1, 2, 8}) {
      const auto batches = collect(flow.batch(10).prefetch({.threads = threads}).epoch(epoch));
      for (int index = 0; index < 64; ++index) {
        ASSERT_EQ(batches[index / 10]["image"].row(index % 10), singles[index]["image"]);
        crops.insert(checksum(singles[index]["image"].bytes()));
      }
    }
  }
  EXPECT_EQ(crops.size(), 128);
}

TEST(Operations, AShrunkCheckerboardIsFlatGrey) {
  const Array board({DType::uint8, {128, 128}});
  for (int index = 0; index < 128 * 128; ++index) {
    board.data()[index] = (index / 128 + index) % 2 * 255;
  }
  const Array shrunk = (*copies(board).map(Resize(20)).begin())["image"];
  EXPECT_EQ(shrunk.shape(), Shape({20, 20, 3}));
  EXPECT_THAT(std::vector(shrunk.bytes().begin(), shrunk.bytes().end()),
              testing::Each(testing::AnyOf(127, 128)));
}

TEST(Operations, GreyIsWidenedUnlessKept) {
  const auto shape_of = [](const DataFlow& flow) {
    return (*flow.map(ToTensor()).begin())["image"].shape();
  };
  for (const DataFlow& grey :
       {copies(noise(4, 5, 0)), copies(from_bytes(encode_png(noise(4, 5, 1)))),
        copies(from_bytes(encode_jpeg(noise(4, 5, 1))))}) {
    EXPECT_EQ(shape_of(grey), Shape({3, 4, 5}));
    EXPECT_EQ(shape_of(grey.map(Decode({Color::keep}))), Shape({1, 4, 5}));
    EXPECT_EQ(shape_of(grey.map(Decode({Color::keep}), barrier)), Shape({1, 4, 5}));
  }
  EXPECT_EQ(shape_of(copies(noise(4, 5, 3)).map(Decode({Color::keep}))), Shape({3, 4, 5}));
}

TEST(Operations, ToTensorCanKeepBytesAndChannelsLast) {
  const DataFlow pixel_pair = copies(Array::of<std::uint8_t>({1, 2, 3, 4, 5, 6}, {1, 2, 3}));
  EXPECT_EQ((*pixel_pair.map(ToTensor({.dtype = DType::uint8})).begin())["image"],
            Array::of<std::uint8_t>({1, 4, 2, 5, 3, 6}, {3, 1, 2}));
  const Array last = (*pixel_pair.map(ToTensor({DType::uint8, true})).batch(1).begin())["image"];
  EXPECT_EQ(last.type(), (ArrayType{DType::uint8, {1, 3, 1, 2}, Layout::channels_last}));
  EXPECT_EQ(text_of(last.bytes()), "\1\2\3\4\5\6");
}

TEST(Operations, OneDrawMovesAllImagesOfASample) {
  const Array pixels = noise(40, 50, 3);
  const auto pairs = [&](const Array& second) {
    return from_items(std::vector(5, Sample{{"image", pixels}, {"target", second, Kind::image}}))
        .map(RandomResizedCrop(8), RandomFlip())
        .batch(5);
  };
  const Batch batch = *pairs(pixels).begin();
  EXPECT_EQ(batch["image"], batch["target"]);
  EXPECT_THAT(error_of<DataError>([&] { pairs(noise(41, 50, 3)).begin(); }),
              HasSubstr("'target' is 41 x 50"));
}

TEST(Operations, WrongParametersAreRefusedWhenTheFlowIsBuilt) {
  EXPECT_THROW(Resize(0), UsageError);
  EXPECT_THROW(RandomCrop(4, {.padding = 1 << 20}), UsageError);
  EXPECT_THROW(RandomResizedCrop(4, {.scale = {0.9, 0.1}}), UsageError);
  EXPECT_THROW(RandomFlip(50), UsageError);
  EXPECT_THAT(error_of<UsageError>([] { ToTensor({123.7}, {58.4}); }), HasSubstr("scale 0..1"));
  EXPECT_THROW(ToTensor({0.5}, {0.0}), UsageError);
  EXPECT_THROW(ToTensor({0.5}, {0.5}, {.dtype = DType::uint8}), UsageError);
  EXPECT_THROW(numbers(1).map(ToTensor(), RandomFlip()).size(), UsageError);
  EXPECT_THROW(numbers(1).batch(1).map(RandomFlip()).begin(), UsageError);
}

TEST(Operations, UnsuitableSamplesAreRefusedByName) {
  const auto error = [](const Sample& sample, const auto& operation) {
    return error_of<Error>([&] { from_items(std::vector{sample}).map(operation).begin(); });
  };
  EXPECT_THAT(error({{"photo", noise(4, 4, 3)}}, Resize(2)),
              HasSubstr("no image among the fields 'photo'"));
  EXPECT_THAT(error({{"image", noise(5, 8, 8)}}, Resize(2)), HasSubstr("uint8[5, 8, 8]"));
  EXPECT_THAT(error({{"image", noise(4, 4, 3)}}, RandomCrop(5)), HasSubstr("too small"));
  EXPECT_THAT(error({{"image", noise(4, 4, 1)}}, ToTensor(imagenet_mean, imagenet_std)),
              HasSubstr("3 channels"));
  EXPECT_THAT(error({{"image", noise(4, 4, 3)}, {"mask", noise(4, 5, 0)}}, RandomFlip()),
              HasSubstr("the mask 'mask' is uint8[4, 5], but its image is 4 x 4"));
}

}  // namespace
}  // namespace stoker::image

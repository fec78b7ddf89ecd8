#include <hwy/targets.h>

#include <cmath>
#include <numeric>

#include "image/codecs/coefficients/coefficient_file.h"
#include "image/codecs/coefficients/kernels.h"
#include "image/codecs/coefficients/overflow.h"
#include "image/fusion/view.h"
#include "pack/crops.h"
#include "support/jpeg_writer.h"

namespace stoker::image {
namespace {

using coefficients::GroupValues;

void on_every_target(const std::function<void()>& check) {
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    SCOPED_TRACE(hwy::TargetName(target));
    check();
  }
  hwy::SetSupportedTargetsForTest(0);
}

/// Any sampling that libjpeg writes and reads: whole ratios, and at most ten blocks in a unit.
JpegOptions any_jpeg_options() {
  JpegOptions options{pick(1, 4), 1, pick(0, 4) == 0, pick(0, 7) == 0, pick(0, 1) * pick(1, 30)};
  options.sampling_y = pick(1, options.sampling_x > 2 ? 2 : 4);
  options.quality = pick(0, 2) == 0 ? 100 : pick(10, 99);
  options.optimize = !options.arithmetic && pick(0, 1) == 0;
  if (options.sampling_x * options.sampling_y <= 4) {
    options.blue_x = options.sampling_x % 2 == 0 ? pick(1, 2) : 1;
    options.blue_y = options.sampling_y % 2 == 0 ? pick(1, 2) : 1;
  }
  return options;
}

std::string any_jpeg(const JpegOptions& options) {
  const auto side = [](int most) { return pick(1, pick(0, 3) == 0 ? 6 : most); };
  return encode_jpeg(patchy_noise(side(140), side(150), pick(0, 4) == 0 ? 1 : 3), options);
}

TEST(Coefficients, ACropEqualsThatRegionOfTheOriginalAtEveryScaleAndTheFileComesBack) {
  check_property(
      [] {
        const JpegOptions options = any_jpeg_options();
        SCOPED_TRACE(concat(options.sampling_x, "x", options.sampling_y, " and ", options.blue_x,
                            "x", options.blue_y, " at quality ", options.quality));
        const std::string file = any_jpeg(options);
        const auto stored = CoefficientFile::of(bytes_of(file), true);
        ASSERT_NE(stored, nullptr);
        EXPECT_EQ(text_of(stored->bytes()) != file, options.progressive || options.arithmetic);
        expect_crops_equal_whole(*stored, bytes_of(file), 1, 20);
        expect_crops_equal_whole(*stored, bytes_of(file), 1 << pick(1, 3), 6);
      },
      150);
}

TEST(Coefficients, ACropOfAnUnreadFileFetchesAllThatItNeeds) {
  check_property([] {
    const std::string file = any_jpeg(any_jpeg_options());
    const auto stored = CoefficientFile::of(bytes_of(file), true);
    const auto fetch = [&](std::size_t offset, std::span<std::uint8_t> bytes) {
      ASSERT_LE(offset + bytes.size(), stored->held().size());
      std::ranges::copy(stored->held().subspan(offset, bytes.size()), bytes.begin());
    };
    const UnreadCoefficientFile unread({stored->held().size(), fetch}, nullptr);
    expect_crops_equal_whole(unread, bytes_of(file), 1, 20);
    expect_crops_equal_whole(unread, bytes_of(file), 1 << pick(1, 3), 6);
  });
}

TEST(Coefficients, EverySimdTargetGivesLibjpegsPixels) {
  check_property(
      [] {
        const std::string file = any_jpeg(any_jpeg_options());
        const auto stored = CoefficientFile::of(bytes_of(file), true);
        on_every_target([&] { expect_crops_equal_whole(*stored, bytes_of(file), 1, 4); });
      },
      30);
}

TEST(Coefficients, EveryColourConvertsAsTheStandardRoundsIt) {
  constexpr int levels = 256;
  std::array<std::array<std::uint8_t, levels + coefficients::sample_slack>, 3> rows{};
  std::iota(rows[2].begin(), rows[2].end(), 0);
  std::array<std::uint8_t, 3 * rows[0].size()> pixels{};
  const auto fixed = [](double factor) { return static_cast<int>(std::lround(factor * 65536)); };
  on_every_target([&] {
    const coefficients::SampleKernels* kernels = coefficients::sample_kernels();
    for (int blue = -128; kernels != nullptr && blue < 128; ++blue) {
      const int luma = 128 - blue / 2;
      rows[0].fill(luma);
      rows[1].fill(blue + 128);
      kernels->convert_row({rows[0].data(), rows[1].data(), rows[2].data()}, levels, pixels.data());
      for (int at = 0; at < 3 * levels; ++at) {
        const int red = at / 3 - 128;
        const std::array offsets = {
            fixed(1.402) * red, -fixed(0.34414) * blue - fixed(0.71414) * red, fixed(1.772) * blue};
        ASSERT_EQ(pixels[at], std::clamp(luma + ((offsets[at % 3] + 32768) >> 16), 0, 255));
      }
    }
  });
}

TEST(Coefficients, AResizeThatPullsRowsEqualsOneOfDecodedPixels) {
  check_property(
      [] {
        JpegOptions options = any_jpeg_options();
        options.orientation = pick(0, 1) * pick(1, 8);
        const std::string file = any_jpeg(options);
        const auto stored = CoefficientFile::of(bytes_of(file), true);
        const ImageFile plain(array_of(bytes_of(file)), Kind::image);
        Random random({file.size()});
        const Rect region = any_region(View(plain).size(), random);
        const Size size(pick(1, 60), pick(1, 60));
        const auto interpolation = static_cast<Interpolation>(pick(0, 7));
        const auto color = static_cast<Color>(pick(0, 2));
        const bool flips_vertically = pick(0, 1) == 0;
        const auto result_of = [&](const ImageFile& source) {
          View view(source);
          view.set_color(color);
          view.crop(region);
          view.resize(size, interpolation);
          view.flip(flips_vertically);
          return view.to_array();
        };
        EXPECT_EQ(result_of(*stored), result_of(plain));
      },
      150);
}

TEST(Coefficients, AnyGroupInRangeComesBackOnEveryTarget) {
  check_property(
      [] {
        Random random({static_cast<std::uint64_t>(pick(0, 1 << 20))});
        const double density = std::array{0.0, 0.02, 0.3, 1.0}[pick(0, 3)];
        const int least_bits = pick(0, 1) * 10;
        GroupValues values{};
        for (auto& slice : values.slices) {
          const std::int64_t most = (1 << random.integer(least_bits, 11)) - 1;
          for (std::int16_t& value : slice) {
            const std::int64_t size = random.chance(0.5) ? most : random.integer(0, most + 1);
            value = random.chance(density) ? (random.chance(0.5) ? size : -size) : 0;
          }
        }
        std::vector<std::uint8_t> bytes;
        write_group(values, bytes);
        bytes.resize(bytes.size() + coefficients::group_slack);
        Bytes rest = Bytes(bytes).first(bytes.size() - coefficients::group_slack);
        const coefficients::Group group = coefficients::take_group(rest).value();
        EXPECT_THAT(rest, IsEmpty());
        on_every_target([&] {
          GroupValues again;
          ASSERT_TRUE(unpack_group(group, again));
          EXPECT_EQ(again.slices, values.slices);
        });
      },
      300);
}

TEST(Coefficients, EveryFlippedBitIsAnError) {
  const std::string file = encode_jpeg(noise(34, 12, 3), {.quality = 20, .optimize = true});
  const Array stored = array_of(CoefficientFile::of(bytes_of(file), false)->held());
  for (std::size_t bit = 0; bit < 8 * stored.bytes().size(); ++bit) {
    stored.data()[bit / 8] ^= 1 << (bit % 8);
    EXPECT_THROW(CoefficientFile(stored).decode(), DataError) << bit;
    if (bit % 8 == 0) {
      EXPECT_THROW(CoefficientFile(stored).bytes(), DataError) << bit;
    }
    stored.data()[bit / 8] ^= 1 << (bit % 8);
  }
}

TEST(Coefficients, ACropReadsAndChecksOnlyItsOwnBands) {
  const auto sound = CoefficientFile::of(bytes_of(encode_jpeg(noise(96, 64, 1))), false);
  const Array stored = array_of(sound->held());
  stored.data()[stored.bytes().size() - 100] ^= 1;
  const CoefficientFile spoiled(stored);
  EXPECT_EQ(decoded(spoiled, {0, 0, 64, 64}), decoded(*sound, {0, 0, 64, 64}));
  for (const int reduction : {1, 2}) {
    EXPECT_THAT(error_of<DataError>([&] {
                  decoded(spoiled, {0, 64 / reduction, 1, 1}, reduction);
                }),
                HasSubstr("the checksum of band 2 does not match"));
  }
}

TEST(Coefficients, AFileWhosePixelsDependOnLibjpegsCodePathIsLeftAlone) {
  std::string file = encode_jpeg(noise(32, 32, 1), {.quality = 100});
  const auto with_steps = [&](char step) {
    file.replace(file.find("\xFF\xDB") + 5, coefficients::block_size, coefficients::block_size,
                 step);
    return CoefficientFile::of(bytes_of(file), true);
  };
  ASSERT_NE(with_steps(2), nullptr);  // Samples are clamped, but alike in all of libjpeg's code.
  expect_crops_equal_whole(*with_steps(2), bytes_of(file), 1, 1);
  EXPECT_EQ(with_steps(5), nullptr);
  EXPECT_EQ(with_steps('\xFF'), nullptr);

  // Each has a norm of 1,600. The first is spread evenly, and the second meets in one corner.
  std::array<std::uint16_t, coefficients::block_size> steps{};
  std::array<std::int16_t, coefficients::block_size> block{};
  steps.fill(2);
  block[4] = 800;
  EXPECT_FALSE(coefficients::may_overflow(block, steps));
  block.fill(100);
  EXPECT_TRUE(coefficients::may_overflow(block, steps));
}

TEST(Coefficients, WhatCannotComeBackAsItIsNeedsLeaveToBeRewritten) {
  const std::string progressive = encode_jpeg(noise(64, 80, 3), {.progressive = true});
  EXPECT_EQ(CoefficientFile::of(bytes_of(progressive), false), nullptr);
  const std::size_t second_scan = progressive.find("\xFF\xDA", progressive.find("\xFF\xDA") + 2);
  EXPECT_EQ(CoefficientFile::of(bytes_of(progressive.substr(0, second_scan) + "\xFF\xD9"), true),
            nullptr);

  std::string filled = encode_jpeg(noise(64, 80, 3), {.restart_interval = 3});
  filled.insert(filled.find("\xFF\xD1"), "\xFF");  // A marker may have fill bytes before it.
  EXPECT_EQ(CoefficientFile::of(bytes_of(filled), false), nullptr);
  expect_crops_equal_whole(*CoefficientFile::of(bytes_of(filled), true), bytes_of(filled), 1, 1);

  const std::string trailed = encode_jpeg(noise(64, 80, 3)) + "a video, perhaps";
  EXPECT_EQ(text_of(CoefficientFile::of(bytes_of(trailed), false)->bytes()), trailed);
  EXPECT_THROW(CoefficientFile::of(bytes_of(trailed.substr(0, 1500)), true), DataError);
}

}  // namespace
}  // namespace stoker::image

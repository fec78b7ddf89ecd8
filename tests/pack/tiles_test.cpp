#include <hwy/targets.h>

#include "image/codecs/jpeg/jpeg_storage.h"
#include "image/fusion/view.h"
#include "pack/crops.h"
#include "support/jpeg_writer.h"
#include "support/support.h"

namespace stoker::image {
namespace {

/// A comment makes the file large enough to afford an index, up to the finest.
std::string padded(std::string file, int size = 60'000) {
  const std::string marker = {'\xFF', '\xFE', static_cast<char>(size >> 8),
                              static_cast<char>(size)};
  return file.insert(2, marker + std::string(size - 2, 'x'));
}

std::shared_ptr<const ImageFile> example(int restart_interval = 0) {
  return indexed_jpeg(
      bytes_of(padded(encode_jpeg(noise(48, 90, 3), {.restart_interval = restart_interval}))),
      false);
}

TEST(Tiles, ACropEqualsThatRegionOfTheOriginalAtEveryScale) {
  check_property(
      [] {
        const JpegOptions options{pick(1, 4), pick(1, 2), pick(0, 4) == 0, pick(0, 7) == 0,
                                  pick(0, 1) * pick(1, 30)};
        SCOPED_TRACE(concat(options.sampling_x, "x", options.sampling_y, " progressive ",
                            options.progressive, " restarts ", options.restart_interval));
        const Array pixels = patchy_noise(pick(1, 100), pick(1, 150), pick(0, 4) == 0 ? 1 : 3);
        const std::string file = padded(encode_jpeg(pixels, options));
        const auto indexed = indexed_jpeg(bytes_of(file), true);
        ASSERT_NE(indexed, nullptr);
        EXPECT_EQ(text_of(indexed->bytes()) != file, options.progressive || options.arithmetic);
        expect_crops_equal_whole(*indexed, bytes_of(file), 1, 25);
        const int reduction = 1 << pick(1, 3);
        expect_crops_equal_whole(*indexed, bytes_of(file), reduction, 8);
        expect_crops_equal_whole(ImageFile(array_of(bytes_of(file)), Kind::image), bytes_of(file),
                                 reduction, 8);
      },
      500);
}

TEST(Tiles, EverySimdTargetGivesTheSamePixels) {
  const auto indexed = example(5);
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    SCOPED_TRACE(hwy::TargetName(target));
    expect_crops_equal_whole(*indexed, indexed->bytes(), 1, 10);
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(Tiles, ACropDoesNotReadTheOtherTiles) {
  const auto indexed = example();
  const Array spoiled = array_of(indexed->bytes());
  std::fill_n(spoiled.data() + text_of(spoiled.bytes()).find("\xFF\xDA") + 20, 100, 0);
  const ImageFile file(spoiled, array_of(indexed->index()));
  EXPECT_EQ(decoded(file, {40, 0, 30, 48}), decoded(*indexed, {40, 0, 30, 48}));
  EXPECT_THROW(file.decode(), DataError);
}

TEST(Tiles, AnyWrongBitOfAnIndexIsFoundByTheCropsThatUseIt) {
  const auto indexed = example();
  const Array index = array_of(indexed->index());
  const ImageFile file(array_of(indexed->bytes()), index);
  ASSERT_EQ(file.decode(), indexed->decode());
  for (std::size_t bit = 0; bit < 8 * index.bytes().size(); ++bit) {
    index.data()[bit / 8] ^= 1 << bit % 8;
    int refusals = 0;
    for (const Rect region : {Rect{0, 0, 20, 48}, Rect{40, 0, 10, 48}, Rect{70, 0, 20, 48}}) {
      try {
        ASSERT_TRUE(decoded(file, region) == decoded(*indexed, region)) << bit;
      } catch (const DataError& error) {
        ASSERT_THAT(error.what(), HasSubstr("tile index")) << bit;
        ++refusals;
      }
    }
    ASSERT_GT(refusals, 0) << bit;
    index.data()[bit / 8] ^= 1 << bit % 8;
  }
}

TEST(Tiles, AnIndexOfAnotherLengthOrFileIsRefused) {
  const auto indexed = example();
  const auto error_with = [](Bytes file, Bytes index) {
    return error_of<DataError>([&] { ImageFile(array_of(file), array_of(index)).decode(); });
  };
  for (std::size_t size = 1; size < indexed->index().size(); ++size) {
    ASSERT_THAT(error_with(indexed->bytes(), indexed->index().first(size)), HasSubstr("index"));
  }
  for (const std::string& other : {encode_jpeg(noise(48, 90, 3, 1)), encode_jpeg(noise(48, 90, 1)),
                                   encode_jpeg(noise(48, 90, 3), {.progressive = true}),
                                   encode_jpeg(noise(48, 90, 3)).substr(0, 1500)}) {
    EXPECT_THAT(error_with(bytes_of(other), indexed->index()), HasSubstr("index"));
  }
  EXPECT_THAT(error_with(bytes_of(encode_png(noise(48, 90, 3))), indexed->index()),
              HasSubstr("damaged JPEG"));
}

TEST(Tiles, DamageToTheFileGivesPixelsOrADataError) {
  const auto indexed = example(4);
  const std::size_t start = text_of(indexed->bytes()).find("\xFF\xDB");
  Random random({1});
  int refusals = 0;
  for (int attempt = 0; attempt < 3000; ++attempt) {
    const Array bytes = array_of(indexed->bytes());
    const std::int64_t end = random.chance(0.5) ? start + 600 : bytes.bytes().size() - 8;
    std::fill_n(bytes.data() + random.integer(start, end), random.chance(0.8) ? 1 : 8,
                random.chance(0.3) ? 0xFF : random.integer(0, 256));
    try {
      ImageFile(bytes, array_of(indexed->index())).decode();
    } catch (const DataError&) {
      ++refusals;
    }
  }
  EXPECT_GT(refusals, 1000);
  EXPECT_LT(refusals, 2900) << "much damage, such as to the quantization tables, leaves an image";
}

TEST(Tiles, AFlawThatLibjpegPutsUpWithIsNeverDecodedDifferently) {
  const std::string sound = padded(encode_jpeg(noise(48, 90, 3), {.restart_interval = 7}), 4000);
  Random random({2});
  int indexed_count = 0;
  for (int attempt = 0; attempt < 2000; ++attempt) {
    std::string file = sound;
    file.replace(random.integer(4000, std::ssize(file)), random.integer(0, 2), 1,
                 static_cast<char>(random.chance(0.3) ? 0xFF : random.integer(0, 256)));
    try {
      validate(bytes_of(file));
    } catch (const DataError&) {
      continue;
    }
    if (const auto indexed = indexed_jpeg(bytes_of(file), true)) {
      ASSERT_TRUE(indexed->decode() == from_bytes(file)->decode()) << attempt;
      ++indexed_count;
    }
  }
  EXPECT_GT(indexed_count, 100);
}

TEST(Tiles, WhatDoesNotSuitGetsNoIndex) {
  const std::string progressive = padded(encode_jpeg(noise(64, 80, 3), {.progressive = true}));
  const std::size_t third_scan = progressive.find(
      "\xFF\xDA", progressive.find("\xFF\xDA", progressive.find("\xFF\xDA") + 2) + 2);
  EXPECT_NE(indexed_jpeg(bytes_of(progressive), true), nullptr);
  EXPECT_EQ(indexed_jpeg(bytes_of(progressive), false), nullptr);
  // It is smoothed, since it lacks scans.
  EXPECT_EQ(indexed_jpeg(bytes_of(progressive.substr(0, third_scan) + "\xFF\xD9"), true), nullptr);
  EXPECT_EQ(indexed_jpeg(bytes_of(encode_jpeg(noise(16, 16, 3))), true), nullptr);
  EXPECT_EQ(indexed_jpeg(bytes_of(encode_png(noise(64, 80, 3))), true), nullptr);
  // Even one entry for each row would be too much.
  const Array flat({DType::uint8, {8000, 64, 1}});
  std::ranges::fill(flat.bytes(), 7);
  EXPECT_EQ(indexed_jpeg(bytes_of(encode_jpeg(flat)), true), nullptr);
}

}  // namespace
}  // namespace stoker::image

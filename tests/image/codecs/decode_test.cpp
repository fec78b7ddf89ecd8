#include "image/codecs/jpeg/jpeg_storage.h"
#include "image/fusion/view.h"
#include "support/jpeg_writer.h"
#include "support/support.h"

namespace stoker::image {
namespace {

/// Cuts a region out of decoded pixels without any of the code under test.
Array region_of(const Array& whole, const Rect& rect) {
  Array part({DType::uint8, {rect.height, rect.width, 3}});
  for (int y = 0; y < rect.height; ++y) {
    std::copy_n(whole.row(rect.y + y).row(rect.x).data(), rect.width * 3, part.row(y).data());
  }
  return part;
}

/// Half of all spans are only a few pixels long, where upsampling has its special cases.
std::pair<int, int> any_span(Random& random, std::int64_t length) {
  const std::int64_t begin = random.integer(0, length);
  const std::int64_t most =
      random.chance(0.5) ? std::min<std::int64_t>(length - begin, 4) : length - begin;
  return {begin, random.integer(1, most + 1)};
}

void expect_crops_equal_whole(const std::shared_ptr<const Encoded>& file, int crops) {
  const Array whole = file->decode();
  const Field field("image", file);
  Random random({file->bytes().size()});
  for (int crop = 0; crop < crops; ++crop) {
    const auto [x, width] = any_span(random, whole.shape()[1]);
    const auto [y, height] = any_span(random, whole.shape()[0]);
    View view(field);
    view.crop({x, y, width, height});
    ASSERT_EQ(view.to_array(), region_of(whole, {x, y, width, height}))
        << width << "x" << height << " at " << x << "," << y << " of " << whole.shape();
  }
}

std::string decode_error(std::string_view file) {
  return error_of<DataError>([&] { from_bytes(file)->decode(); });
}

TEST(Decode, ACropEqualsThatRegionOfAWholeJpeg) {
  check_property(
      [] {
        const JpegOptions options{
            pick(1, 4), pick(1, 2), pick(0, 2) == 0, pick(0, 5) == 0, pick(0, 1) * pick(1, 5),
            pick(0, 8)};
        SCOPED_TRACE(concat(options.sampling_x, "x", options.sampling_y, " progressive ",
                            options.progressive));
        const Array pixels = noise(pick(1, 70), pick(1, 90), pick(0, 4) == 0 ? 1 : 3);
        expect_crops_equal_whole(from_bytes(encode_jpeg(pixels, options)), 40);
      },
      600);
}

TEST(Decode, ACropEqualsThatRegionOfAProgressiveJpegThatLacksItsLastScans) {
  const std::string file = encode_jpeg(noise(64, 80, 3), {.progressive = true});
  const std::size_t third_scan =
      file.find("\xFF\xDA", file.find("\xFF\xDA", file.find("\xFF\xDA") + 2) + 2);
  expect_crops_equal_whole(from_bytes(file.substr(0, third_scan) + "\xFF\xD9"), 300);
}

TEST(Decode, ACropEqualsThatRegionOfAPng) {
  const Array pixels = noise(23, 31, 3);
  EXPECT_EQ(from_bytes(encode_png(pixels))->decode(), pixels);
  expect_crops_equal_whole(from_bytes(encode_png(pixels)), 50);
}

TEST(Decode, ACropEqualsThatRegionOfRealPhotos) {
  const fs::path data = fs::path(STOKER_SHARED_DATA);
  if (!is_present(data)) {
    GTEST_SKIP() << "needs the public data in " << data;
  }
  const DataFlow flow = open_images({data / "imagenet-sample", data / "formats/exif-orientation",
                                     data / "formats/jpeg/jpeg-decoder"});
  Reader reader = flow.read({.end_epoch = 1, .keep_encoded = true});
  while (const std::optional<Sample> sample = reader.next()) {
    SCOPED_TRACE(sample->origin());
    expect_crops_equal_whole(std::get<std::shared_ptr<const Encoded>>(sample->field("image").value),
                             6);
  }
}

TEST(Decode, DamageIsNamed) {
  const std::string png = encode_png(noise(40, 40, 3));
  EXPECT_THAT(decode_error(""), HasSubstr("empty"));
  EXPECT_THAT(decode_error("<html>404</html>"), HasSubstr("not a JPEG, PNG"));
  EXPECT_THAT(decode_error("....ftypheic"), HasSubstr("HEIC images are not supported"));
  EXPECT_THAT(decode_error(png.substr(0, png.size() / 2)), HasSubstr("truncated"));
  EXPECT_THAT(decode_error(std::string(png).replace(500, 1, 1, static_cast<char>(~png[500]))),
              HasSubstr("damaged PNG"));
  for (const bool progressive : {false, true}) {
    const std::string jpeg = encode_jpeg(noise(40, 40, 3), {.progressive = progressive});
    for (std::size_t size = 3; size < jpeg.size() - 2; size += 7) {
      ASSERT_THAT(decode_error(jpeg.substr(0, size)), HasSubstr("truncated")) << size;
    }
  }
}

TEST(Decode, ATruncatedJpegIsFoundEvenByACropThatEndsBeforeTheDamage) {
  const std::string jpeg = encode_jpeg(noise(200, 40, 3));
  const Field field("image", from_bytes(jpeg.substr(0, jpeg.size() - 300)));
  View view(field);
  view.crop({0, 0, 8, 8});
  EXPECT_THAT(error_of<DataError>([&] { view.to_array(); }), HasSubstr("truncated"));
}

TEST(Decode, HarmlessFlawsAreAccepted) {
  const std::string jpeg = encode_jpeg(noise(40, 40, 3));
  const Array expected = from_bytes(jpeg)->decode();
  EXPECT_EQ(from_bytes(jpeg.substr(0, jpeg.size() - 2))->decode(), expected);
  EXPECT_EQ(from_bytes(jpeg + "trailing bytes")->decode(), expected);
  EXPECT_EQ(from_bytes(std::string(jpeg).insert(jpeg.find("\xFF\xDA"), "xx"))->decode(), expected);
}

TEST(Decode, AJpegWithAFlawAfterItsPixelsIsNotRewritten) {
  std::string jpeg = encode_jpeg(noise(40, 40, 3));
  const Array expected = from_bytes(jpeg)->decode();
  ASSERT_TRUE(rewrite_as_baseline(bytes_of(jpeg)));
  jpeg.insert(jpeg.size() - 2, "\xFF\x39");
  EXPECT_EQ(from_bytes(jpeg)->decode(), expected);
  EXPECT_FALSE(rewrite_as_baseline(bytes_of(jpeg)));
}

TEST(Decode, APngChunkThatIsLongerThanItsFileIsRefused) {
  std::string png = encode_png(noise(40, 40, 3));
  EXPECT_THAT(decode_error(png.insert(png.find("IDAT") - 4,
                                      "\x7F\x01\x01\x01"
                                      "eXIf")),
              HasSubstr("truncated"));
}

TEST(Decode, AHugeHeaderIsRefusedBeforeAllocating) {
  std::string jpeg = encode_jpeg(noise(8, 8, 3));
  EXPECT_THAT(decode_error(jpeg.replace(jpeg.find("\xFF\xC0") + 5, 4, "\xF0\x01\xF0\x01")),
              HasSubstr("beyond the limit"));
}

}  // namespace
}  // namespace stoker::image

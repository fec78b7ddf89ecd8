#include "image/codecs/plain_png.h"

#include "support/support.h"

namespace stoker::image {
namespace {

std::string plain_twin(const std::string& file) {
  const std::optional<Array> plain = as_plain_png(bytes_of(file));
  return plain ? std::string(text_of(plain->bytes())) : "";
}

TEST(PlainPng, GivesTheSamePixelsAsItsCompressedTwinInEveryUse) {
  check_property([] {
    const std::string file = encode_png(noise(pick(1, 64), pick(1, 64), pick(1, 4)));
    const std::string plain = plain_twin(file);
    ASSERT_TRUE(plain_png_pixels(bytes_of(plain)));
    // A mask is read by libspng, which also shows that the file is a valid one.
    EXPECT_EQ(mask_from_bytes(plain)->decode(), mask_from_bytes(file)->decode());
    const DataFlow flow =
        from_items(std::vector{Sample{{"image", from_bytes(file)}, {"twin", from_bytes(plain)}}});
    const Color color = std::array{Color::rgb, Color::grey, Color::keep}[pick(0, 2)];
    const DataFlow changed =
        flow.map(Decode({.color = color}), RandomResizedCrop(pick(1, 40)), RandomFlip());
    for (const Sample& sample : {*flow.begin(), *changed.begin()}) {
      EXPECT_EQ(sample["twin"], sample["image"]);
    }
  });
}

TEST(PlainPng, IsOnlyForTinyPngs) {
  EXPECT_EQ(plain_twin(encode_png(noise(64, 65, 3))), "");
  EXPECT_EQ(plain_twin("P5 1 1 255 x"), "");
}

TEST(PlainPng, DamageIsAnErrorOrChangesNoPixel) {
  const std::string plain = plain_twin(encode_png(noise(3, 4, 3)));
  ASSERT_EQ(from_bytes(plain)->decode(), noise(3, 4, 3));
  for (std::size_t at = 0; at < plain.size(); ++at) {
    std::string flipped = plain;
    flipped[at] ^= 4;
    for (const std::string& damaged : {flipped, plain.substr(0, at)}) {
      try {
        EXPECT_EQ(from_bytes(damaged)->decode(), noise(3, 4, 3)) << "byte " << at;
      } catch (const DataError& error) {
        EXPECT_THAT(error.what(),
                    testing::AnyOf(HasSubstr("PNG"), HasSubstr("empty"), HasSubstr("limit")));
      }
    }
  }
}

}  // namespace
}  // namespace stoker::image

#include "pack/sparing_read.h"

#include "image/codecs/coefficients/coefficient_file.h"
#include "pack/crops.h"
#include "pack/pack_source.h"
#include "support/jpeg_writer.h"

namespace stoker::image {
namespace {

/// A pack of one large photo, whose first 50,000 bytes lie well above its centre.
class SparingRead : public FolderTest {
 protected:
  explicit SparingRead(std::string_view trailer = "")
      : file(encode_jpeg(noise(640, 640, 3), {.quality = 95}) + std::string(trailer)) {
    const Sample sample{{"name", "before"}, {"image", from_bytes(file)}, {"label", 7}};
    pack(from_items(std::vector{sample}), path, {.layout = PackLayout::fast});
    shard = path / pack_info(path).shards.at(0).file;
  }

  Sample read_unread() const {
    Context context;
    return pack_source(path, pack_info(path))->read(0, context);
  }

  static const UnreadCoefficientFile& image_of(const Sample& sample) {
    return dynamic_cast<const UnreadCoefficientFile&>(*sample.field("image").encoded());
  }

  std::string file;
  fs::path path = folder / "data.stk";
  fs::path shard;
};

class SparingReadWithALongHead : public SparingRead {
 protected:
  SparingReadWithALongHead() : SparingRead(std::string(9000, 'x')) {}
};

TEST_F(SparingReadWithALongHead, CropsEqualLibjpegsEvenOnceThePackIsGone) {
  const Sample sample = read_unread();
  fs::remove_all(path);
  EXPECT_EQ(sample.text("name"), "before");
  EXPECT_EQ(sample["label"].item<std::int64_t>(), 7);
  expect_crops_equal_whole(image_of(sample), bytes_of(file), 1, 30);
  expect_crops_equal_whole(image_of(sample), bytes_of(file), 4, 10);
  EXPECT_TRUE(text_of(image_of(sample).bytes()) == file);
}

TEST_F(SparingRead, DamageSparesOtherCropsButNothingThatTakesTheWholeImage) {
  const DataFlow centre = open(path).map(CenterCrop(16));
  const std::vector<Sample> expected = collect(centre);
  flip_byte(shard, 50'000);
  EXPECT_TRUE(collect(centre) == expected);
  const auto names_it = AllOf(HasSubstr(shard.string() + ", record 0"), HasSubstr("checksum"));
  EXPECT_THAT(error_of<DataError>([&] { collect(open(path)); }), names_it);
  EXPECT_THAT(error_of<DataError>([&] { collect(open(path).cache().map(CenterCrop(16))); }),
              names_it);
  EXPECT_THAT(error_of<DataError>([&] { pack(open(path), folder / "copy.stk"); }), names_it);
  EXPECT_THAT(verify(path), ElementsAre(names_it));
}

TEST_F(SparingRead, AFlippedByteIsAnErrorWhereverItIsRead) {
  const std::uint64_t end_of_bands = fs::file_size(shard) - 100;
  for (std::uint64_t offset = 16; offset < end_of_bands; offset += offset < 1400 ? 3 : 20'011) {
    flip_byte(shard, offset);
    EXPECT_THROW(read_unread().decode(), DataError) << offset;
    flip_byte(shard, offset);
  }
}

TEST_F(SparingRead, AShardThatIsCutShortBeforeTheCropIsAnError) {
  const Sample sample = read_unread();
  fs::resize_file(shard, 50'000);
  EXPECT_THAT(error_of<DataError>([&] { image_of(sample).decode(); }), HasSubstr("cut short"));
}

TEST_F(SparingRead, ACopyOfThePackHasTheSameShard) {
  pack(open(path), folder / "copy.stk", {.layout = PackLayout::fast});
  EXPECT_EQ(pack_info(folder / "copy.stk").shards.at(0).checksum,
            pack_info(path).shards.at(0).checksum);
}

}  // namespace
}  // namespace stoker::image

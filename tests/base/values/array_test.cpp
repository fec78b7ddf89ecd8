#include <bit>
#include <thread>

#include "base/memory/buffer_pool.h"
#include "support/support.h"

namespace stoker {
namespace {

TEST(Array, RowsShareMemoryAndKeepItAlive) {
  Array whole = Array::of<float>({1, 2, 3, 4, 5, 6}, {3, 2});
  const Array row = whole.row(2);
  const Array copy = row.copy();
  whole.values<float>()[4] = 50;
  whole = {};
  EXPECT_EQ(row, Array::of<float>({50, 6}));
  EXPECT_EQ(copy, Array::of<float>({5, 6}));
}

TEST(Array, ChannelsLastStridesAreTorchs) {
  EXPECT_THAT(Array({DType::float32, {2, 3, 4, 5}}).strides(), ElementsAre(60, 20, 5, 1));
  EXPECT_THAT(Array({DType::float32, {2, 3, 4, 5}, Layout::channels_last}).strides(),
              ElementsAre(60, 1, 15, 3));
}

TEST(Array, MisuseIsRefused) {
  const Array array = Array::of<std::int32_t>({1, 2});
  EXPECT_THAT(error_of<UsageError>([&] { array.values<float>(); }), HasSubstr("int32[2]"));
  EXPECT_THROW(array.item<std::int32_t>(), UsageError);
  EXPECT_THROW(array.row(2), UsageError);
  EXPECT_THROW(Array::of<float>({1, 2, 3}, {2, 2}), UsageError);
  EXPECT_THROW(Shape({-1}), DataError);
  EXPECT_THROW(Shape({1LL << 40, 1LL << 40}), DataError);
}

TEST(Sample, NamesImplyKindsAndDeclaredKindsStay) {
  Sample sample{{"image", noise(2, 2, 3)},
                {"label", 3},
                {"caption", "a cat"},
                {"depth", noise(2, 2, 1), Kind::image}};
  sample.set("depth", noise(4, 4, 1));
  EXPECT_EQ(sample.field("image").kind, Kind::image);
  EXPECT_EQ(sample.field("depth").kind, Kind::image);
  EXPECT_EQ(sample.field("caption").kind, Kind::text);
  EXPECT_EQ(sample["label"].item<std::int64_t>(), 3);
  EXPECT_THAT(error_of<UsageError>([&] { sample["lable"]; }),
              AllOf(HasSubstr("'lable'"), HasSubstr("'label'")));
  EXPECT_THROW(sample.set("image", "cat.jpg"), UsageError);
}

TEST(BufferPool, ReusesMemoryOnlyAfterItsLastReference) {
  BufferPool pool(2);
  const ArrayType type{DType::uint8, {4, 1 << 20}};
  Array first = pool.allocate(type);
  const std::uint8_t* address = first.data();
  Array row = first.row(0);
  first = {};
  const Array second = pool.allocate(type);
  EXPECT_NE(second.data(), address);
  row = {};
  EXPECT_EQ(pool.allocate(type).data(), address);
}

TEST(BufferPool, ArraysOfAnySizeStayIntactWhileOthersAreDroppedAndAfterThePool) {
  std::vector<Array> kept;
  {
    BufferPool pool(2);
    for (int round = 0; round < 60; ++round) {
      const Array array = pool.allocate(byte_type(round * round * 10));
      EXPECT_EQ(std::bit_cast<std::uintptr_t>(array.data()) % 64, 0);
      std::ranges::fill(kept.emplace_back(array).bytes(), round);
      std::vector<Array> others(round == 30 ? 3000 : 3);
      std::ranges::generate(others, [&] { return pool.allocate(array.type()); });
      const std::jthread dropping([gone = std::move(others)]() mutable { gone.clear(); });
      std::ranges::fill(pool.allocate(array.type()).bytes(), 255);
    }
  }
  for (int round = 0; round < 60; ++round) {
    EXPECT_EQ(std::ranges::count(kept[round].bytes(), round), round * round * 10);
  }
}

}  // namespace
}  // namespace stoker

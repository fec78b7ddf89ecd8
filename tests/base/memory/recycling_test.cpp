#include "base/memory/recycling.h"

#include <malloc.h>

#include <thread>

#include "base/values/sample_maker.h"
#include "support/support.h"

namespace stoker {
namespace {

TEST(Recycling, ABlockHoldsTheSizeItWasTakenWithWhateverWasGivenBackBefore) {
  for (std::size_t size = 0; size < 70'000; ++size) {
    void* block = take_block(size);
    ASSERT_GE(malloc_usable_size(block), size);
    give_back_block(block, size);
  }
}

TEST(Recycling, ASampleKeepsNothingOfTheOneThatItIsMadeOf) {
  const auto pixels = std::make_shared<std::uint8_t>();
  Sample old{{"image", Array(byte_type(1), pixels)}, {"caption", "a cat"}, {"label", 1}};
  old.set_origin("cat.png");
  old.drop();
  SampleMaker().finish();  // Or this thread may have no use for a spare one.
  recycle(std::move(old));
  EXPECT_EQ(pixels.use_count(), 1);
  SampleMaker maker;
  maker.add("word", "dog", Kind::text);
  EXPECT_EQ(maker.finish(), (Sample{{"word", "dog"}}));
}

TEST(Recycling, AThreadKeepsNoMoreSamplesThanItHasMade) {
  const auto makes_one_of_a_spare = [] { return SampleMaker().finish().fields().capacity() > 0; };
  const auto recycle_many = [] {
    for (int label = 0; label < 100; ++label) {
      recycle(Sample{{"label", label}});
    }
  };
  std::thread([&] {
    recycle_many();
    EXPECT_FALSE(makes_one_of_a_spare());
    recycle_many();
    EXPECT_TRUE(makes_one_of_a_spare());
    EXPECT_FALSE(makes_one_of_a_spare());
  }).join();
}

}  // namespace
}  // namespace stoker

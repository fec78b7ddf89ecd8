#include "group/mixing.h"

#include <cmath>

#include "base/numbers.h"
#include "group/exchange.h"
#include "group/weight_server.h"
#include "support/support.h"
#include "support/thread_group.h"

namespace stoker {
namespace {

Array floats(const std::vector<float>& values) { return Array::of(values); }

TEST(Group, ParcelsArriveWhole) {
  const Parcel sent{{{"nan", NAN}, {"text", "caf\xE9"}},
                    {{"set", {{"odd", noise(3, 5, 1)}, {"none", floats({})}, {"z", floats({2})}}}}};
  on_ranks(3, [&](const auto& group) {
    const Parcel parcel = broadcast_parcel(*group, group->rank() == 0 ? sent : Parcel());
    EXPECT_TRUE(std::isnan(parcel.json.at("nan").get<double>()));
    EXPECT_EQ(parcel.json.at("text"), "caf\xE9");
    EXPECT_EQ(parcel.arrays, sent.arrays);
    EXPECT_THAT(gather_json(*group, std::string(group->rank(), 'x')), ElementsAre("", "x", "xx"));
  });
}

TEST(Group, OneRanksErrorReachesAllWithItsType) {
  on_ranks(3, [](const auto& group) {
    const auto fail_on_one = [&] {
      if (group->rank() == 1) {
        throw DataError("a.jpg: it is cut short");
      }
    };
    EXPECT_EQ(error_of<DataError>([&] { together(*group, fail_on_one); }),
              concat(group->rank() == 1 ? "" : "rank 1: ", "a.jpg: it is cut short"));
  });
}

TEST(Mixing, SixteenBitFloatsSurviveWideningAndRoundToEven) {
  for (std::uint32_t bits = 0; bits < 0x10000; ++bits) {
    ASSERT_TRUE(std::isnan(from_float16(bits)) || to_float16(from_float16(bits)) == bits) << bits;
    ASSERT_TRUE(std::isnan(from_bfloat16(bits)) || to_bfloat16(from_bfloat16(bits)) == bits);
  }
  EXPECT_EQ(from_float16(to_float16(2049)), 2048);
  EXPECT_EQ(from_float16(to_float16(2051)), 2052);
  EXPECT_EQ(from_float16(to_float16(65520)), INFINITY);
  EXPECT_EQ(from_bfloat16(to_bfloat16(257)), 256);
  EXPECT_EQ(from_bfloat16(to_bfloat16(259)), 260);
}

TEST(Mixing, TheAverageIsWeightedAndLeavesAloneWhatNobodyChanged) {
  const auto weights = [](float value, std::int64_t count) {
    return Weights{{"w", floats({value, 0.1F, -INFINITY})},
                   {"narrow", narrowed(floats({value}), DType::bfloat16)},
                   {"wide", Array::scalar<double>(value)},
                   {"count", Array::scalar(count)}};
  };
  on_ranks(3, [&](const auto& group) {
    const auto own = static_cast<float>(4 * group->rank());
    EXPECT_EQ(average_weights(*group, weights(own, group->rank()), weights(0, 0), {0, 3, 1}),
              weights(5, 1));
  });
}

TEST(WeightServer, DeltaCountsFromTheWeightsLastPulledAndBuffersTakeTheMean) {
  const auto weights = [](float value) {
    return Weights{{"w", floats({value})}, {"running_var", floats({value})}};
  };
  WeightServer server(weights(10), {"running_var"}, 2, combine_delta);
  const std::int64_t first = server.pull(0);
  const std::int64_t second = server.pull(1);
  server.push(0, first, weights(12));
  server.push(1, second, weights(13));
  EXPECT_EQ(server.weights(), (Weights{{"w", floats({15})}, {"running_var", floats({12})}}));
  server.push(0, server.pull(0), {});
  EXPECT_EQ(server.weights().at("w"), floats({15})) << "a worker without data changes nothing";
}

TEST(WeightServer, RefusesAPushThatIsMisshapenNotFiniteOrRepeated) {
  const Weights start = {{"a", floats({1, -INFINITY})}, {"b", floats({1})}};
  WeightServer server(start, {}, 1, combine_mean);
  const std::int64_t ticket = server.pull(0);
  const auto refusal = [&](const Weights& pushed) {
    return error_of<TrainingError>([&] { server.push(0, ticket, pushed); });
  };
  const Array sound = floats({2, -INFINITY});
  EXPECT_EQ(refusal({{"a", sound}, {"b", floats({1, 2})}}),
            "the push of worker 0 is refused: expected 'b' to be float32[1], got float32[2]");
  EXPECT_THAT(refusal({{"a", sound}, {"b", floats({NAN})}}), HasSubstr("'b' is not finite"));
  EXPECT_THAT(refusal({{"a", sound}, {"b", floats({INFINITY})}}), HasSubstr("'b' is not finite"));
  EXPECT_THAT(refusal({{"a", sound}}), HasSubstr("it lacks 'b'"));
  EXPECT_THAT(refusal({{"c", sound}}), HasSubstr("no weight 'c'"));
  EXPECT_EQ(server.weights(), start);

  const Weights good = {{"a", sound}, {"b", floats({3})}};
  server.push(0, ticket, good);
  EXPECT_EQ(server.weights(), good);
  EXPECT_THAT(refusal(start), HasSubstr("it is repeated"));
  server.pull(0);
  EXPECT_THAT(refusal(start), HasSubstr("it is repeated"));
  EXPECT_EQ(server.weights(), good);
}

}  // namespace
}  // namespace stoker

#include <gtest/gtest.h>

#include <cstdlib>
#include <string_view>

namespace {

/// In CI a test that is skipped has found a gap in the set-up, unless it needs a GPU.
class SkipsFail final : public testing::EmptyTestEventListener {
  void OnTestEnd(const testing::TestInfo& test) override {
    constexpr std::string_view allowed = "needs a CUDA device";
    const testing::TestResult& result = *test.result();
    if (result.Skipped() &&
        result.GetTestPartResult(result.total_part_count() - 1).message() != allowed) {
      ADD_FAILURE() << "In CI only a test that " << allowed << " may skip";
    }
  }
};

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  const char* ci = std::getenv("CI");  // NOLINT(concurrency-mt-unsafe): there is one thread.
  if (ci != nullptr && *ci != '\0') {
    testing::UnitTest::GetInstance()->listeners().Append(new SkipsFail);
  }
  return RUN_ALL_TESTS();
}

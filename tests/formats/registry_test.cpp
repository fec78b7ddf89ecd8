#include "stoker/formats/registry.h"

#include "io/file.h"
#include "support/support.h"

namespace stoker {
namespace {

/// "RUNS", and then a byte for each sample.
class Runs final : public Source {
 public:
  explicit Runs(const Candidate& file) : bytes_(file.start(1 << 20).substr(4)) {}
  std::int64_t size() const override { return std::ssize(bytes_); }
  Sample read(std::int64_t index, Context& /*context*/) const override {
    return {{"length", std::int64_t{bytes_.at(index)}}};
  }

 private:
  std::string bytes_;
};

TEST(Registry, TakesAUsersFormat) {
  register_format(
      {.name = "runs",
       .fits = [](const Candidate& file) { return file.start(4) == "RUNS"; },
       .read = [](const Candidate& file) { return DataFlow(std::make_shared<Runs>(file)); }});
  replace_file("memory://registry/found", "RUNS\3\5");
  replace_file("memory://registry/named", "????\7");
  EXPECT_EQ(column(collect(open("memory://registry/found")), "length").at(1), 5);
  EXPECT_EQ(column(collect(open("memory://registry/named", {.format = "runs"})), "length")[0], 7);
  EXPECT_EQ(pack("memory://registry/found", "memory://registry/pack").records, 2);
  EXPECT_THROW(open("memory://registry/found", {.split = "train"}), UsageError);
}

TEST(Registry, OpensListsAndPatterns) {
  replace_file("memory://several/1.txt", "one line\n");
  replace_file("memory://several/2.txt", "and another\n");
  const std::vector<fs::path> paths = {"memory://several/2.txt", "memory://several/*.txt"};
  EXPECT_EQ(collect(open(paths)).size(), 3);
  EXPECT_EQ(collect(open("memory://several/{2,1}.txt")).at(1).text("text"), "one line");
  EXPECT_EQ(collect(open({"memory://several/1.txt", "memory://several/2.txt"})).size(), 2);
}

}  // namespace
}  // namespace stoker

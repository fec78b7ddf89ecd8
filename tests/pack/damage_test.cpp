#include "base/sealed_json.h"
#include "support/support.h"

namespace stoker {
namespace {

using Fault = FailingDisk::Fault;

class PackDamage : public FolderTest {
 protected:
  fs::path shard(std::size_t number) const { return path / pack_info(path).shards[number].file; }

  /// The ids in the pack, or none if it does not open.
  std::vector<std::int64_t> contents() const {
    try {
      open(path);
    } catch (const Error&) {
      return {};
    }
    EXPECT_THAT(verify(path), IsEmpty());
    return column(collect(open(path)));
  }

  /// Interrupts a write at each of its calls to the disk in turn.
  void expect_all_or_nothing(bool exists, IfExists mode, Fault fault) {
    const auto before = exists ? column(collect(numbers(5))) : std::vector<std::int64_t>();
    auto after = mode == IfExists::append ? before : std::vector<std::int64_t>();
    const DataFlow added = numbers(20).shuffle();
    std::ranges::copy(column(collect(added.epoch(0))), std::back_inserter(after));
    const auto write_pack = [&] { pack(added, path, {.if_exists = mode, .shard_bytes = 400}); };
    int call = 0;
    for (bool finished = false; !finished; ++call) {
      remove_quietly(path);
      if (exists) {
        pack(numbers(5), path);
      }
      finished = survives(call, fault, write_pack);
      ASSERT_THAT(contents(), testing::AnyOf(finished ? after : before, after)) << "call " << call;
      const bool was_done = contents() == after;
      write_pack();
      ASSERT_EQ(contents(), after);
      if (!was_done) {
        ASSERT_EQ(names_in(path).size(), pack_info(path).shards.size() + 2) << "call " << call;
      }
    }
    EXPECT_GT(call, 15);
  }

  void edit_manifest(int version, const std::function<void(Json&)>& edit) const {
    Json json = Json::parse(read_text(path / "manifest.json"));
    edit(json);
    replace_file(path / "manifest.json", seal(json, {"stoker-pack", version}));
  }

  fs::path path = folder / "data.stk";
};

TEST_F(PackDamage, AKilledWriterLeavesAllOrNothing) {
  expect_all_or_nothing(false, IfExists::refuse, Fault::crash);
  expect_all_or_nothing(true, IfExists::replace, Fault::crash);
  expect_all_or_nothing(true, IfExists::append, Fault::crash);
}

TEST_F(PackDamage, AFullDiskLeavesAllOrNothing) {
  expect_all_or_nothing(false, IfExists::refuse, Fault::full);
  expect_all_or_nothing(true, IfExists::replace, Fault::full);
  expect_all_or_nothing(true, IfExists::append, Fault::full);
}

TEST_F(PackDamage, AnUnfinishedPackSaysSo) {
  ASSERT_FALSE(survives(6, Fault::crash, [&] { pack(numbers(50), path, {.shard_bytes = 400}); }));
  EXPECT_THAT(error_of<DataError>([&] { open(path); }), HasSubstr("unfinished"));
}

TEST_F(PackDamage, EveryFlippedByteOfAShardIsReportedWithItsRecord) {
  constexpr std::uint64_t header_size = 16;
  constexpr std::uint64_t record_size = 16 + 2 * 24 + 8 + 8;
  const DataFlow flow = numbers(6).map([](Sample sample) {
    sample.set({"word", "abc"});
    return sample;
  });
  pack(flow, path, {.shard_bytes = 3 * record_size});
  const fs::path second = shard(1);
  const std::uint64_t size = fs::file_size(second);
  for (std::uint64_t offset = 0; offset < size; ++offset) {
    flip_byte(second, offset);
    const std::vector<std::string> problems = verify(path);
    ASSERT_THAT(problems, AllOf(testing::Not(IsEmpty()), testing::Each(HasSubstr(second.string()))))
        << offset;
    if (offset >= header_size && offset < header_size + 3 * record_size) {
      const std::string place = concat(second.string(), ", record ",
                                       3 + (offset - header_size) / record_size, ": damaged");
      ASSERT_THAT(problems, ElementsAre(HasSubstr(place)));
      ASSERT_THAT(error_of<DataError>([&] { collect(open(path)); }), HasSubstr(place));
    } else if (offset >= header_size && offset < size - 16) {
      ASSERT_THAT(problems[0], HasSubstr(", record "));
    }
    flip_byte(second, offset);
  }
}

TEST_F(PackDamage, EveryFlippedByteOfTheManifestIsReported) {
  pack(numbers(2), path);
  const fs::path manifest = path / "manifest.json";
  for (std::uint64_t offset = 0; offset < fs::file_size(manifest); ++offset) {
    flip_byte(manifest, offset);
    ASSERT_THAT(error_of<DataError>([&] { open(path); }), HasSubstr("manifest.json"));
    flip_byte(manifest, offset);
  }
}

TEST_F(PackDamage, AShardThatIsCutShortOrMissingIsAnErrorEvenUnderAReader) {
  pack(numbers(20), path, {.shard_bytes = 400});
  const DataFlow flow = open(path);
  fs::resize_file(shard(0), 100);
  fs::remove(shard(1));
  EXPECT_THAT(error_of<DataError>([&] { collect(flow); }),
              AllOf(HasSubstr("record 0"), HasSubstr("cut short")));
  EXPECT_THAT(error_of<DataError>([&] { open(path); }), HasSubstr("cut short"));
  EXPECT_THAT(verify(path), ElementsAre(HasSubstr("cut short"), HasSubstr("missing")));
}

TEST_F(PackDamage, ReplacingMendsADamagedPack) {
  pack(numbers(5), path);
  for (const fs::path& file : {shard(0), path / "manifest.json"}) {
    flip_byte(file, 60);
    EXPECT_TRUE(pack(numbers(5), path, {IfExists::replace}).written);
    EXPECT_THAT(contents(), ElementsAre(0, 1, 2, 3, 4));
  }
}

TEST_F(PackDamage, WhatANewerStokerWroteIsRefusedByName) {
  pack(numbers(2), path);
  edit_manifest(2, [](Json& /*json*/) {});
  EXPECT_THAT(error_of<DataError>([&] { open(path); }),
              HasSubstr("newer Stoker in format version 2"));
  edit_manifest(1, [](Json& json) { json["fields"][0]["encodings"].push_back("jpeg-tiles"); });
  EXPECT_THAT(error_of<DataError>([&] { open(path); }), HasSubstr("encoding 'jpeg-tiles'"));
}

TEST_F(PackDamage, AManifestCannotPointOutsideItsFolder) {
  pack(numbers(2), path);
  edit_manifest(1, [](Json& json) { json["shards"][0]["file"] = "shard-/../../other.bin"; });
  EXPECT_THAT(error_of<DataError>([&] { open(path); }), HasSubstr("not the name of a shard"));
}

}  // namespace
}  // namespace stoker

#include "support/faults.h"
#include "support/jpeg_writer.h"
#include "support/support.h"

namespace stoker {
namespace {

class Pack : public FolderTest {
 protected:
  void write_photo(const fs::path& name, std::uint64_t seed = 0) const {
    write(name, encode_jpeg(noise(16, 16, 3, seed)));
  }

  fs::path path = folder / "data.stk";
};

TEST_F(Pack, KeepsEveryKindOfFieldExactly) {
  std::vector<Sample> samples;
  for (int index = 0; index < 13; ++index) {
    const auto dtype = static_cast<DType>(index + 1);
    const ArrayType type{dtype, {2, index, 3}, static_cast<Layout>(index % 2)};
    samples.push_back({{"image", noise(1 + index, 3, 3)},
                       {"label", index},
                       {"any", noise(100, 100, 0).view(type)},
                       {"boxes", Array::of(std::vector<float>(4 * index, 0.5), {index, 4})},
                       {"caption", std::string(index, 'x') + "é"},
                       {"blob", std::string(index, '\0'), Kind::bytes}});
  }
  EXPECT_EQ(pack(from_items(samples), path, {.shard_bytes = 1000}).records, 13);
  EXPECT_EQ(collect(open(path)), samples);
  const PackInfo info = pack_info(path);
  EXPECT_GT(info.shards.size(), 3);
  EXPECT_EQ(info.fields[0].type, "");
  EXPECT_EQ(info.fields[1].type, "int64[]");
  EXPECT_THAT(verify(path), IsEmpty());
}

TEST_F(Pack, AnyByteButZeroIsTrueAsItIsInASafetensorsFile) {
  const auto flags = [](const std::vector<std::uint8_t>& bytes) {
    return Array::of(bytes, {3}).view({DType::boolean, {3}});
  };
  pack(from_items(std::vector{Sample{{"flags", flags({0, 1, 255})}}}), path);
  EXPECT_EQ(collect(open(path)), (std::vector{Sample{{"flags", flags({0, 1, 1})}}}));
  save_safetensors(folder / "weights", {.arrays = {{"flags", flags({0, 1, 255})}}});
  EXPECT_EQ(load_safetensors(folder / "weights").arrays.at("flags"), flags({0, 1, 1}));
}

TEST_F(Pack, KeepsImageFilesByteForByteWithTheirNamesAndClasses) {
  write_photo("photos/cat/1.jpg");
  write_photo("photos/dog/2.jpg", 1);
  pack(folder / "photos", path);
  EXPECT_EQ(collect(open(path)), collect(open(folder / "photos")));
  EXPECT_THAT(open(path).classes(), ElementsAre("cat", "dog"));
  const Sample first = open(path).read({.keep_encoded = true}).next().value();
  EXPECT_EQ(text_of(first.field("image").encoded()->bytes()),
            read_text(folder / "photos/cat/1.jpg"));
  EXPECT_EQ(first.origin(), "cat/1.jpg");
}

TEST_F(Pack, KeepsAStreamsSamplesAndNeverAPartOfThem) {
  const DataFlow whole = streamed_numbers([](std::int64_t /*epoch*/) { return 7; });
  EXPECT_EQ(pack(whole, path).records, 7);
  EXPECT_FALSE(pack(whole, path).written);
  EXPECT_EQ(collect(open(path)), collect(numbers(7)));

  const DataFlow torn = from_iterable([](std::int64_t /*epoch*/, Random /*random*/) -> Pass {
    return [id = std::int64_t{0}]() mutable {
      return id < 3 ? Sample{{"id", id++}} : throw DataError("the tape tore");
    };
  });
  EXPECT_THROW(pack(torn, folder / "torn", {.skip_bad = true}), DataError);
  EXPECT_THAT(names_in(folder), ElementsAre("data.stk"));
}

TEST_F(Pack, HasTheSameBytesOnAnyNumberOfThreads) {
  for (const int threads : {1, 2, 8}) {
    pack(numbers(300).shuffle().prefetch({.threads = threads}), folder / concat(threads),
         {.shard_bytes = 4000});
    EXPECT_EQ(read_text(folder / concat(threads) / "manifest.json"),
              read_text(folder / "1/manifest.json"));
  }
}

TEST_F(Pack, ReadsMoreShardsThanItKeepsOpen) {
  pack(numbers(230), path, {.shard_bytes = 1});
  EXPECT_EQ(collect(open(path).shuffle()), collect(numbers(230).shuffle()));
}

TEST_F(Pack, AnUnchangedSourceIsNotPackedAgain) {
  write_photo("photos/cat/1.jpg");
  EXPECT_TRUE(pack(folder / "photos", path).written);
  for (const IfExists mode : {IfExists::refuse, IfExists::replace, IfExists::append}) {
    EXPECT_FALSE(pack(folder / "photos", path, {mode}).written);
    EXPECT_EQ(
        run_with_fault(folder, Fault::crash, 0, [&] { pack(folder / "photos", path, {mode}); }),
        Outcome::finished_before_it)
        << "not one call changes the disk";
  }
  fs::last_write_time(folder / "photos/cat/1.jpg",
                      fs::file_time_type::clock::now() - std::chrono::hours(1));
  EXPECT_FALSE(pack(folder / "photos", path).written);
  write_photo("photos/cat/1.jpg", 5);
  EXPECT_THAT(error_of<UsageError>([&] { pack(folder / "photos", path); }),
              HasSubstr("a different pack"));
}

TEST_F(Pack, AFlowWithAFunctionIsComparedByWhatItGives) {
  const auto shifted = [](std::int64_t offset) {
    return numbers(5).map([=](const Sample& sample) -> Sample {
      return {{"id", sample["id"].item<std::int64_t>() + offset}};
    });
  };
  pack(shifted(1), path);
  EXPECT_FALSE(pack(shifted(1), path).written);
  EXPECT_THROW(pack(shifted(2), path), UsageError);
}

TEST_F(Pack, IsReplacedOnlyWhenToldAndAnOpenReaderIsUnharmed) {
  pack(numbers(5), path);
  const DataFlow old = open(path);
  EXPECT_THROW(pack(numbers(6), path), UsageError);
  EXPECT_EQ(open(path).size(), 5);
  pack(numbers(6), path, {IfExists::replace});
  EXPECT_EQ(open(path).size(), 6);
  EXPECT_EQ(names_in(path).size(), 3);
  EXPECT_EQ(collect(old), collect(numbers(5)));
}

TEST_F(Pack, NeverWritesIntoSomeonesOwnFiles) {
  write("mine/manifest.json", "{}");
  EXPECT_THAT(error_of<UsageError>([&] { pack(numbers(1), folder / "mine", {IfExists::replace}); }),
              HasSubstr("not a pack"));
  EXPECT_THROW(pack(numbers(1), folder / "mine/manifest.json", {IfExists::replace}), UsageError);
  EXPECT_THAT(names_in(folder / "mine"), ElementsAre("manifest.json"));
  EXPECT_THAT(error_of<UsageError>([&] { pack(numbers(1), "nowhere://bucket/a.stk"); }),
              HasSubstr("nowhere://"));
}

TEST_F(Pack, AppendMatchesClassesByNameAndAProgramCanRunAgain) {
  write_photo("first/cat/1.jpg");
  write_photo("first/dog/1.jpg");
  write_photo("second/ant/1.jpg");
  write_photo("second/dog/2.jpg");
  for (const bool is_first_run : {true, false}) {
    EXPECT_EQ(pack(folder / "first", path).written, is_first_run);
    EXPECT_EQ(pack(folder / "second", path, {IfExists::append}).written, is_first_run);
    EXPECT_THAT(open(path).classes(), ElementsAre("cat", "dog", "ant"));
    EXPECT_THAT(column(collect(open(path)), "label"), ElementsAre(0, 1, 2, 1));
  }
}

TEST_F(Pack, AppendingAFolderThatHasGrownIsRefused) {
  write_photo("photos/cat/2.jpg");
  pack(folder / "photos", path);
  write_photo("photos/cat/1.jpg", 1);
  EXPECT_THAT(error_of<UsageError>([&] { pack(folder / "photos", path, {IfExists::append}); }),
              HasSubstr("cat/2.jpg is in this pack already"));
  EXPECT_EQ(open(path).size(), 1);
}

TEST_F(Pack, SamplesWithOtherFieldsAreRefused) {
  pack(numbers(2), path);
  const DataFlow other = from_items(std::vector<Sample>{{{"id", "text"}}});
  EXPECT_THAT(error_of<DataError>([&] { pack(other, path, {IfExists::append}); }),
              AllOf(HasSubstr("sample 0"), HasSubstr("'id' (text)"), HasSubstr("'id' (array)")));
  EXPECT_THROW(pack(numbers(2).batch(2), folder / "batched"), UsageError);
  EXPECT_THROW(pack(numbers(0), folder / "empty"), DataError);
  EXPECT_THAT(names_in(folder), ElementsAre("data.stk"));
}

TEST_F(Pack, DamagedImagesAreNamedOrOnRequestSkipped) {
  for (int index = 100; index < 200; ++index) {
    write_photo(concat("photos/cat/", index, ".jpg"), index);
  }
  fs::resize_file(folder / "photos/cat/120.jpg", fs::file_size(folder / "photos/cat/120.jpg") - 40);
  write("photos/cat/170.jpg", "");
  const auto strict = [&] { pack(folder / "photos", path); };
  EXPECT_THAT(error_of<DataError>(strict),
              testing::EndsWith("cat/120.jpg: damaged JPEG: the file is truncated"));
  EXPECT_FALSE(is_present(path));
  for (int run = 0; run < 2; ++run) {
    const PackResult result = pack(folder / "photos", path, {.skip_bad = true});
    EXPECT_EQ(result.records, 98);
    EXPECT_THAT(result.skipped,
                ElementsAre(HasSubstr("120.jpg"), HasSubstr("170.jpg: the file is empty")));
  }
  EXPECT_THROW(strict(), DataError);
}

}  // namespace
}  // namespace stoker

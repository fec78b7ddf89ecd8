#include <array>

#include "support/support.h"

namespace stoker {
namespace {

/// What must hold of the disk and of memory alike.
class AnyFileSystem : public FolderTest, public testing::WithParamInterface<bool> {
 protected:
  AnyFileSystem() {
    mount("test://", memory_file_system());
    create_folder(root / "a/b");
  }
  ~AnyFileSystem() override { mount("test://", nullptr); }

  std::vector<std::string> listed(const fs::path& path) const {
    std::vector<std::string> names;
    for (const auto& [name, type] : list_folder(root / path)) {
      names.push_back(type == fs::file_type::directory ? name + "/" : name);
    }
    return names;
  }

  fs::path root = GetParam() ? "test://bucket" : folder;
};

TEST_P(AnyFileSystem, PutsReadsListsAndRemoves) {
  for (const char* name : {"a/b/deep", "a/b.txt", "a/b0", "a/c"}) {
    replace_file(root / name, name);
  }
  EXPECT_THAT(listed("a"), ElementsAre("b/", "b.txt", "b0", "c"));
  EXPECT_EQ(read_text(root / "a/b/../b.txt"), "a/b.txt");
  EXPECT_EQ(type_of(root / "a/b/"), fs::file_type::directory);
  EXPECT_EQ(status_of(root / "a/b/deep").size, 8);

  std::array<std::uint8_t, 4> part{};
  EXPECT_EQ(file_system_of(root)->read(root / "a/b/deep", 6, part), 2);
  EXPECT_EQ(text_of(part).substr(0, 2), "ep");
  EXPECT_THAT(error_of<DataError>([&] { File(root / "a/b/deep").read_at(6, part); }),
              HasSubstr("cut short"));
  EXPECT_THAT(error_of<IoError>([&] { read_text(root / "a/d"); }),
              HasSubstr("a/d: cannot open: No such file"));

  remove_if_empty(root / "a/b");
  EXPECT_TRUE(is_present(root / "a/b/deep"));
  remove_quietly(root / "a/b");
  EXPECT_THAT(listed("a"), ElementsAre("b.txt", "b0", "c"));
}

TEST_P(AnyFileSystem, AppendsRenamesAndLocks) {
  replace_file(root / "a/b/log", "one two");
  File log(root / "a/b/log", File::Mode::append);
  log.truncate(4);
  log.write(bytes_of("three"));
  log.flush();
  EXPECT_EQ(read_text(root / "a/b/log"), "one three");
  EXPECT_THROW(File(root / "a/b/log", File::Mode::create_new), IoError);

  EXPECT_TRUE(log.try_lock());
  EXPECT_FALSE(File(root / "a/b/log", File::Mode::append).try_lock());
  EXPECT_TRUE(log.is_still_at_path());
  rename_durably(root / "a/b", root / "a/c");
  EXPECT_FALSE(log.is_still_at_path());
  EXPECT_THAT(listed("a"), ElementsAre("c/"));
  EXPECT_THAT(listed("a/c"), ElementsAre("log"));

  link_or_copy(write("local", "copied"), root / "a/c/log");
  EXPECT_EQ(read_text(root / "a/c/log"), "copied");
}

INSTANTIATE_TEST_SUITE_P(OnDiskAndInMemory, AnyFileSystem, testing::Bool());

TEST(Mounts, TheLongestPrefixServesAPath) {
  const std::shared_ptr<FileSystem> inner = memory_file_system();
  mount("memory://inner", inner);
  replace_file("memory://inner/a", "1");
  replace_file("memory://inner-most/a", "22");
  EXPECT_EQ(inner->stat("memory://inner/a").size, 1);
  EXPECT_EQ(inner->stat("memory://inner-most/a").type, fs::file_type::not_found);
  EXPECT_EQ(read_text("memory:/inner//a"), "1") << "as path libraries rewrite it";
  mount("memory://inner/", nullptr);
  EXPECT_FALSE(is_present("memory://inner/a"));
  EXPECT_EQ(read_text("memory://inner-most/a"), "22");
}

TEST(Mounts, AnUnknownSchemeIsNeverTakenForALocalFolder) {
  for (const char* path : {"store://bucket/a", "store:/bucket/a", "Store://a"}) {
    EXPECT_THAT(error_of<UsageError>([&] { create_folder(path); }),
                AllOf(HasSubstr("tore:// addresses"), HasSubstr("'memory://'")));
  }
  EXPECT_FALSE(is_present("./store://bucket"));
  EXPECT_FALSE(is_present("C:/data"));
  EXPECT_THAT(error_of<UsageError>([&] { mount("store", memory_file_system()); }),
              HasSubstr("such as 'store://'"));
}

}  // namespace
}  // namespace stoker

// In a bucket each call is a round trip, so `open` is held to few of them.
#include <set>

#include "support/support.h"

namespace stoker {
namespace {

class CountingFiles final : public FileSystem {
 public:
  FileStatus stat(const Path& path) override {
    stats.push_back(path);
    return files_->stat(path);
  }
  std::size_t read(const Path& file, std::uint64_t offset,
                   std::span<std::uint8_t> buffer) override {
    ++reads;
    return files_->read(file, offset, buffer);
  }
  void put(const Path& file, const std::vector<Bytes>& pieces) override {
    files_->put(file, pieces);
  }
  void list(const Path& folder, const std::function<void(const FolderEntry&)>& visit) override {
    lists.push_back(folder);
    files_->list(folder, visit);
  }
  void remove(const Path& file) override { files_->remove(file); }

  std::vector<std::string> stats;
  std::vector<std::string> lists;
  int reads = 0;

 private:
  std::shared_ptr<FileSystem> files_ = memory_file_system();
};

class OpenInABucket : public FolderTest {
 protected:
  OpenInABucket() { mount("counted://", files); }
  ~OpenInABucket() override { mount("counted://", nullptr); }

  /// 40 files, with a number in place of the "#".
  void put_many(const std::string& name, std::string_view contents) const {
    for (int number = 0; number < 40; ++number) {
      replace_file(top / std::string(name).replace(name.find('#'), 1, concat(number)), contents);
    }
  }

  /// The number of samples, once it is checked that no folder was listed twice.
  std::int64_t count_samples(const fs::path& path, const OpenOptions& options = {}) const {
    files->stats = files->lists = {};
    files->reads = 0;
    const DataFlow flow = open(path, options);
    EXPECT_EQ(std::set(files->lists.begin(), files->lists.end()).size(), files->lists.size())
        << testing::PrintToString(files->lists);
    return flow.size();
  }

  const std::shared_ptr<CountingFiles> files = std::make_shared<CountingFiles>();
  const fs::path top = "counted://bucket/set";
  const std::string png = image::encode_png(noise(2, 2, 3));
};

using testing::Le;
using testing::SizeIs;

TEST_F(OpenInABucket, ClassFoldersCostOneListingEach) {
  put_many("class#/a.png", png);
  EXPECT_EQ(count_samples(top), 40);
  EXPECT_THAT(files->lists, SizeIs(41));
  EXPECT_THAT(files->stats, ElementsAre(top));
  EXPECT_EQ(files->reads, 0);
}

TEST_F(OpenInABucket, TheClassFoldersOfOtherSplitsAreNotListed) {
  put_many("train/class#/a.png", png);
  put_many("val/class#/a.png", png);
  EXPECT_EQ(count_samples(top, {.split = "val"}), 40);
  EXPECT_THAT(files->lists, SizeIs(Le(44)));
  EXPECT_THAT(files->stats, SizeIs(Le(2)));
}

TEST_F(OpenInABucket, APatternAsksAboutNoMatch) {
  put_many("#.png", png);
  EXPECT_EQ(count_samples(top / "*.png"), 40);
  EXPECT_THAT(files->stats, SizeIs(Le(2)));
  EXPECT_EQ(files->reads, 0);
}

TEST_F(OpenInABucket, CaptionsBesideTheImagesAreNotAllOpened) {
  put_many("#.png", png);
  put_many("#.txt", "a cat");
  EXPECT_EQ(count_samples(top), 40);
  EXPECT_THAT(files->stats, SizeIs(Le(9)));
  EXPECT_LE(files->reads, 8);
}

TEST_F(OpenInABucket, ImagesWithTheWrongExtensionAreAllFound) {
  put_many("#.txt", png);
  EXPECT_EQ(count_samples(top), 40);
}

TEST_F(OpenInABucket, LayoutsAndTablesListEachFolderOnce) {
  put_many("pairs/train/images/#.png", png);
  put_many("pairs/train/masks/#.png", png);
  put_many("pairs/val/images/#.png", png);
  EXPECT_EQ(count_samples(top / "pairs", {.split = "train"}), 40);
  EXPECT_THAT(files->stats, SizeIs(Le(3)));

  put_many("yolo/images/train/#.png", png);
  put_many("yolo/labels/train/#.txt", "0 0.5 0.5 0.5 0.5\n");
  replace_file(top / "yolo/data.yaml", "train: images/train\nnames: [cat]\n");
  EXPECT_EQ(count_samples(top / "yolo"), 40);
  EXPECT_THAT(files->stats, SizeIs(Le(5)));

  for (const std::string split : {"train", "test"}) {
    replace_file(top / "tables/data" / split / "0.csv", "x,label\n1,cat\n");
    put_many("hub/" + split + "/#.png", png);
    replace_file(top / "hub" / split / "metadata.csv", "file_name,label\n0.png,cat\n");
  }
  for (const char* name : {"tables", "hub"}) {
    EXPECT_EQ(count_samples(top / name, {.split = "train"}), 1);
    EXPECT_THAT(files->stats, SizeIs(Le(5)));
  }
}

TEST_F(OpenInABucket, AllFormatsShareTheStartOfAFile) {
  replace_file(top / "rows.csv", "age,weight\n1,2\n");
  EXPECT_EQ(count_samples(top / "rows.csv"), 1);
  // The folder tells whether the first row names files that have no extension.
  EXPECT_THAT(files->lists, ElementsAre(top));
  EXPECT_THAT(files->stats, SizeIs(Le(4)));
}

TEST_F(OpenInABucket, TheNextOpenSeesWhatHasChanged) {
  put_many("a#.png", png);
  EXPECT_EQ(count_samples(top), 40);
  put_many("b#.png", png);
  pack(numbers(1), top / "inside.stk");
  EXPECT_EQ(count_samples(top), 80);
}

}  // namespace
}  // namespace stoker

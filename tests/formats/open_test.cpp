#include <zlib.h>

#include "data/outline.h"
#include "support/support.h"

namespace stoker {
namespace {

using namespace std::string_literals;

class Open : public FolderTest {
 protected:
  void write_images(const std::vector<std::string>& names) const {
    for (const std::string& name : names) {
      write(name, image::encode_png(noise(2, 2, 3)));
    }
  }

  /// "path=label" for each sample, with the label's name if it has one.
  static std::vector<std::string> entries(const DataFlow& flow) {
    std::vector<std::string> found;
    for (const Sample& sample : flow.epoch(0)) {
      const auto label = sample["label"].item<std::int64_t>();
      found.push_back(sample.origin() + "=" +
                      (flow.classes().empty() ? concat(label) : flow.classes()[label]));
    }
    return found;
  }

  std::string list_error(std::string_view text) const {
    return error_of<Error>([&] { collect(open(write("list.txt", text))); });
  }

  fs::path write_gzip(const fs::path& name, const std::string& contents) const {
    gzFile file = gzopen((folder / name).c_str(), "wb");
    gzwrite(file, contents.data(), contents.size());
    gzclose(file);
    return folder / name;
  }

  const std::string idx_images = "\0\0\x08\x03\0\0\0\x02\0\0\0\x01\0\0\0\x03"s + "abcdef";
  const std::string idx_labels = "\0\0\x08\x01\0\0\0\x02\x07\x01"s;
};

TEST_F(Open, ClassFoldersAsPeopleHaveThem) {
  write_images({"dog/b.JPEG", "dog/a.png", "dog/deep/c.png", "dog/no_extension", "Cat/x.png",
                "Cat/._x.png", ".ipynb_checkpoints/y.png", "__MACOSX/dog/a.png", "cover.png"});
  write("dog/Thumbs.db", "junk");
  write("README.txt", "notes");
  fs::create_directory_symlink(folder, folder / "dog/loop");
  pack(numbers(1), folder / "inside.stk");
  EXPECT_THAT(entries(open(folder)), ElementsAre("Cat/x.png=Cat", "dog/a.png=dog", "dog/b.JPEG=dog",
                                                 "dog/no_extension=dog", "dog/deep/c.png=dog"));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("'cover.png'")));
}

TEST_F(Open, AFlatFolderHasNoLabels) {
  write_images({"a.png", "b.png"});
  EXPECT_THAT(collect(open(folder)).at(1).names(), ElementsAre("image"));
}

TEST_F(Open, SplitsAreNotTakenForClasses) {
  write_images(
      {"set/train/cat/1.png", "set/val/cat/1.png", "vehicles/train/1.png", "vehicles/truck/1.png"});
  EXPECT_THAT(error_of<DataError>([&] { open(folder / "set"); }),
              HasSubstr("splits 'train', 'val'"));
  write_images({"kaggle/seg_train/cat/1.png", "kaggle/test1/1.png", "kaggle/a/1.png",
                "kaggle/b/1.png", "kaggle/c/1.png"});
  EXPECT_THAT(error_of<DataError>([&] { open(folder / "kaggle"); }),
              HasSubstr("split=\"seg_train\""));
  write_images({"many/bullet train/1.png", "many/test tube/1.png", "many/a/1.png", "many/b/1.png",
                "many/c/1.png"});
  EXPECT_EQ(open(folder / "many").classes().size(), 5);
  EXPECT_THAT(open(folder / "vehicles").classes(), ElementsAre("train", "truck"));
}

TEST_F(Open, WhatIsNoDataSetIsNamed) {
  EXPECT_THAT(error_of<IoError>([&] { open(folder / "absent"); }),
              HasSubstr("absent: No such file"));
  EXPECT_THAT(error_of<DataError>([&] { open(folder); }), HasSubstr("no images"));
  EXPECT_THAT(error_of<UsageError>([&] { open("nowhere://bucket/train"); }),
              HasSubstr("nowhere:// addresses"));
  EXPECT_THAT(error_of<DataError>([&] { open(write("a.tar", "a.png" + std::string(507, '\0'))); }),
              HasSubstr("unpack"));
  EXPECT_THAT(list_error("id,label\n0a1f,1\n77c2,0\n"), HasSubstr("name no image"));
}

TEST_F(Open, OptionsSettleWhatContentsLeaveOpen) {
  write_images({"2019/a.png", "2020/may/b.png"});
  const Sample nested = collect(open(folder, {.format = Format::unlabelled})).at(1);
  EXPECT_THAT(nested.names(), ElementsAre("image"));
  EXPECT_EQ(nested.origin(), "2020/may/b.png");
  const fs::path list = write("list.txt", "a.png 7\n");
  EXPECT_THAT(entries(open(list, {.root = folder / "2019"})), ElementsAre("a.png=7"));
  EXPECT_EQ(collect(open(list, {.format = Format::text})).at(0).text("text"), "a.png 7");
  EXPECT_THAT(error_of<UsageError>([&] { open(folder, {.split = "train"}); }),
              HasSubstr("which has no splits"));
}

TEST_F(Open, ClassesAreMatchedByName) {
  write_images(
      {"all/ant/1.png", "all/bee/1.png", "all/cat/1.png", "some/ant/1.png", "some/cat/1.png"});
  const DataFlow all = open(folder / "all");
  const DataFlow some = open(folder / "some");
  EXPECT_THAT(column(collect(with_classes_of(some, all)), "label"), ElementsAre(0, 2));
  EXPECT_THAT(error_of<DataError>([&] { with_classes_of(all, some); }),
              HasSubstr("unknown classes: 'bee'; expected 'ant', 'cat'"));
  EXPECT_THAT(error_of<DataError>([&] { with_classes_of(some, numbers(1)); }),
              HasSubstr("bare numbers"));
}

TEST_F(Open, FoldersNamedByNumbersMatchBareLabels) {
  write_images({"digits/1/a.png", "digits/10/a.png", "digits/2/a.png"});
  const DataFlow folders = open(folder / "digits");
  const DataFlow list = open(write("list.txt", "digits/2/a.png 2\ndigits/10/a.png 10\n"));
  EXPECT_THAT(entries(with_classes_of(list, folders)),
              ElementsAre("digits/2/a.png=2", "digits/10/a.png=10"));
  EXPECT_THAT(column(collect(with_classes_of(folders, list)), "label"), ElementsAre(1, 10, 2));
  EXPECT_THAT(error_of<DataError>([&] {
                collect(list.with_classes({"a", "b", "c"}));
              }),
              HasSubstr("line 2"));
}

TEST_F(Open, NumberedClassesAmongOthersAreNeverCountedThrough) {
  write_images({"a.png"});
  const DataFlow list = open(write("list.txt", "a.png 1\na.png 2\n"));
  EXPECT_THAT(entries(list.with_classes({"1", "2", "other"})), ElementsAre("a.png=1", "a.png=2"));
  EXPECT_THAT(entries(list.with_classes({"0", "1", "A"})), ElementsAre("a.png=1", "a.png=A"));
  EXPECT_THROW(entries(list.with_classes({"1", "other", "third"})), DataError);
}

TEST_F(Open, ListsAsPeopleSaveThem) {
  write_images({"in/a b.png", "in/é.png"});
  for (const std::string& text : {
           "in/a b.png 7.00e+00\nin/é.png 0"s,
           "\xEF\xBB\xBFin/a b.png\t7\r\n\r\nin/é.png\t0\r\n"s,
           "My images\n\npath,label\n\"in/a b.png\", 7.0\nin\\é.png,0\n,\n"s,
           "id;Label;file;note\n1;7;in/a b.png;\n2;0;in/é.png;blurred\n"s,
           "# a comment\r\"in/a b.png\"   7\rin/é.png 0\r"s,
           "\xFF\xFEi\0n\0/\0a\0 \0b\0.\0p\0n\0g\0,\0007\0\n\0i\0n\0/\0\xE9\0.\0p\0n\0g\0,\0000\0"s,
       }) {
    EXPECT_THAT(entries(open(write("list.txt", text))), ElementsAre("in/a b.png=7", "in/é.png=0"))
        << text;
  }
  const fs::path western = write("list.txt", "in/a b.png,7\nin/\xE9.png,0\n");
  EXPECT_THAT(entries(open(western, {.encoding = "cp1252"})),
              ElementsAre("in/a b.png=7", "in/é.png=0"));
  EXPECT_THAT(error_of<DataError>([&] { open(western); }),
              HasSubstr("list.txt, line 2: expected UTF-8"));
  const DataFlow named = open(write("list.txt", "in/é.png,sea\u00A0lion\nin/a b.png,ant\n"));
  EXPECT_THAT(named.classes(), ElementsAre("ant", "sea lion"));
  EXPECT_THAT(entries(named), ElementsAre("in/é.png=sea lion", "in/a b.png=ant"));
}

TEST_F(Open, AWrongLineOfAListIsNamed) {
  write_images({"a.png"});
  EXPECT_THAT(list_error("a.png 1\n\na.png\n"), HasSubstr("line 3: the label is missing"));
  EXPECT_THAT(list_error("a.png\na.png 1\n"), HasSubstr("line 1: the label is missing"));
  EXPECT_THAT(list_error("gone.png 1\na.png 1\n"),
              AllOf(HasSubstr("line 1"), HasSubstr("gone.png")));
  EXPECT_THAT(list_error("a.png 1\na.png 0.5\n"), AllOf(HasSubstr("line 2"), HasSubstr("'0.5'")));
  EXPECT_THAT(list_error("a.png 1\na.png 2\na.png 3\na.png 1O\n"),
              AllOf(HasSubstr("line 4"), HasSubstr("'1O'")));
  EXPECT_THAT(list_error("a.png\t1,000\n"), HasSubstr("'1,000'"));
  EXPECT_THAT(list_error("a.png,cat\na.png,cat\1\n"), HasSubstr("line 2: the label 'cat\\x01'"));
  write_images({"bare"});
  EXPECT_THAT(list_error("gone 0\nbare 1\n"), HasSubstr("line 1"));
  EXPECT_THAT(list_error("a.png,1,2\n"), HasSubstr("3 columns"));
  EXPECT_THAT(list_error("a.png,1\n\"a.png,1\n"), HasSubstr("line 2: a quotation mark"));
}

TEST_F(Open, ATableHasTypedColumnsAndALabelByNameOrNumber) {
  const fs::path table = write("pets.csv", "id;weight;kind;old\n007;1,5;dog;1\n8;20;cat;0\n");
  for (const Columns& label : {Columns("kind"), Columns(2), Columns(-2)}) {
    const DataFlow flow = open(table, {.label = label});
    EXPECT_THAT(flow.classes(), ElementsAre("cat", "dog"));
    EXPECT_EQ(collect(flow).at(0),
              Sample({{"id", "007"}, {"weight", 1.5}, {"label", 1}, {"old", 1}}));
  }
  const DataFlow several = open(table, {.label = {"old", "weight"}});
  EXPECT_EQ(collect(several).at(1)["label"], Array::of<float>({0, 20}));
}

TEST_F(Open, ARunThatBeganWithoutAListsOtherColumnsKnowsItsData) {
  write_images({"a.png"});
  const DataFlow plain = open(write("plain.txt", "a.png cat\n"));
  const DataFlow wide = open(write("wide.csv", "path,note,label\na.png,blurred,cat\n"));
  EXPECT_EQ(outline_of(wide).source->fingerprint(), outline_of(plain).source->fingerprint());
  EXPECT_NE(outline_of(wide).source->contents_hash(), outline_of(plain).source->contents_hash());
}

TEST_F(Open, IdxFilesPlainOrGzip) {
  write("train-labels-idx1-ubyte", idx_labels);
  write_gzip("t10k-labels.idx1-ubyte.gz", idx_labels);
  for (const fs::path& path : {write_gzip("train-images-idx3-ubyte.gz", idx_images),
                               write("t10k-images.idx3-ubyte", idx_images)}) {
    const Batch batch = *open(path).batch(2).begin();
    EXPECT_EQ(batch["image"], Array::of<std::uint8_t>({'a', 'b', 'c', 'd', 'e', 'f'}, {2, 1, 3}));
    EXPECT_THAT(column({batch}, "label"), ElementsAre(7, 1));
  }
}

TEST_F(Open, IdxNumbersAreBigEndian) {
  const fs::path path = write("values", "\0\0\x0B\x02\0\0\0\x01\0\0\0\x02\x01\x02\xFF\xFE"s);
  EXPECT_EQ((*open(path).begin())["data"], Array::of<std::int16_t>({0x0102, -2}));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("no labels file")));
}

TEST_F(Open, DamagedIdxFilesAreNamed) {
  const auto error = [&](const fs::path& path) { return error_of<DataError>([&] { open(path); }); };
  EXPECT_THAT(error(write("a-images", idx_images.substr(0, 20))),
              HasSubstr("6 bytes, but 4 follow"));
  EXPECT_THAT(error(write("b-labels", "\0\0\x08\x01\0\0\0\x01\x07"s)), HasSubstr("holds labels"));
  EXPECT_THAT(error(write("b-images", idx_images)), HasSubstr("1 labels for the 2 images"));
  const fs::path cut = write_gzip("c-images.gz", idx_images);
  fs::resize_file(cut, fs::file_size(cut) - 6);
  EXPECT_THAT(error(cut), HasSubstr("truncated"));
}

}  // namespace
}  // namespace stoker

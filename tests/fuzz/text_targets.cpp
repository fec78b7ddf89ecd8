// Text that may name other files: lists, tables, JSON Lines and COCO's JSON.
#include <cctype>

#include "base/encoding/text_decoder.h"
#include "fuzz/reading.h"
#include "fuzz/target.h"
#include "fuzz/writing.h"
#include "support/support.h"

namespace stoker::fuzz {
namespace {

using namespace std::string_literals;

/// False if the text may hold a path that starts at the root or goes up. What such an input does
/// would depend on the machine's own files.
bool stays_in_workspace(const std::string& input) {
  unsigned char before = ' ';
  for (const char letter : decode_start(input)) {
    if ((letter == '/' || letter == '\\') && std::isalnum(before) == 0) {
      return false;
    }
    before = letter;
  }
  return true;
}

Seeds list_seeds() {
  for (const char* name : {"in/a.png", "in/a b.png", "in/é.png", "in/bare"}) {
    put(name, png_file());
  }
  put("in/a.wav", wav_file());
  put("in/a.npy", npy_file(noise(2, 2, 0)));
  return {"in/a b.png 7.00e+00\nin/é.png 0",
          "\xEF\xBB\xBFin/a.wav\t7\r\n\r\nin/a.wav\t0\r\n",
          "My images\n\npath,label\n\"in/a b.png\", cat\nin\\é.png,sea lion\n,\n",
          "id;Label;file;note\n1;7;in/a b.png;\n2;0;in/é.png;blurred\n",
          "# a comment\rin/bare   7\rin/e\u0301.png 0\r",
          "image|mask\nin/a.png|in/a.png\n",
          "in/a.npy\nin/a.npy\n",
          "\xFF\xFEi\0n\0/\0a\0.\0p\0n\0g\0,\0007\0\n\0"s};
}

void run_list(const std::string& input) {
  if (stays_in_workspace(input)) {
    open_and_read(put("list.txt", input));
  }
}

Seeds table_seeds() {
  put("in/a.png", png_file());
  const std::string text = "Title,,\n\nid,x,label\n007,\"1,5\",\"a\nb\"\n8,NA,c\n";
  return {text, "a;b;c\n1.234,5;TRUE;1e3\n# remark\n-2;false;\n",
          "text\tlabel\tsplit\n\"open\t1.5\ttrain\nshut\"\t2\ttrain\n",
          "id,target,category,mask\nin/a,2,dog,in/a.png\nin/a.png,0,cat,in/a.png\n",
          "0,1,2\n0.5,3.5,4.5\n"};
}

void run_table(const std::string& input) {
  if (stays_in_workspace(input)) {
    open_and_read(put("table.csv", input));
  }
}

Seeds tags_seeds() { return {"id,tags\n1,cat dog\n2,\n3,caf\u00E9\n", "id;tags\n1;0 7\n2;3.0\n"}; }

void run_tags(const std::string& input) {
  if (stays_in_workspace(input)) {
    open_and_read(put("tags.csv", input), {.label = -1, .label_delimiter = " "});
  }
}

Seeds json_lines_seeds() {
  put("in/a.png", png_file());
  const std::string row = R"({"image": "in/a.png", "label": "cat", "boxes": [[0, 1, 2.5, 3]]})";
  return {R"({"a": {"b": 1, "c": NaN}, "d": ["x"], "e": [{"f": null}], "g": true})"
          "\n"
          R"({"a": {"b": 1e2, "c": 18446744073709551615}, "d": [], "h": [[1], [2, 3]]})",
          row + "\n" + row, "[" + row + ",\n" + row + "]"};
}

void run_json_lines(const std::string& input) {
  // JSON can spell a path in escapes too.
  if (stays_in_workspace(input) && input.find("\\u00") == std::string::npos) {
    open_and_read(put("rows.jsonl", input));
  }
}

Seeds lines_seeds() {
  const std::string text = "\xEF\xBB\xBFone\r\n\ntwo é\nthree";
  return {text, deflated(text, Wrapper::gzip)};
}

void run_lines(const std::string& input) {
  open_and_read(put("lines.txt", input), {.format = Format::text});
}

Seeds coco_seeds() {
  put("images/a.png", png_file());
  const auto with = [](std::string_view members) {
    return concat(R"({"info": {"a": [1]}, "images": [{"id": 1, "file_name": "a.png", "height": 4,)",
                  R"("width": 6}, {"id": "b", "coco_url": "a.png"}], "categories": [{"id": 2,)",
                  R"("name": "cat"}], "annotations": [{"image_id": 1, "category_id": 2,)",
                  R"("bbox": [0, 1, 2.5, 3], )", members, "}]}");
  };
  return {with(R"("area": 7.5, "iscrowd": 0, "segmentation": [[0, 0, 5.5, 1, 2, 3.5]])"),
          with(R"("iscrowd": 1, "segmentation": {"size": [4, 6], "counts": [5, 3, 16]})"),
          with(R"("segmentation": {"size": [4, 6], "counts": "53`0"})"),
          with(R"("keypoints": [1, 2, 2, 0, 0, 0])")};
}

void run_coco(const std::string& input) {
  if (stays_in_workspace(input)) {
    open_and_read(put("coco.json", input), {.root = workspace() / "images"});
  }
}

}  // namespace

std::vector<Target> text_targets() {
  return {{"list", list_seeds, run_list},    {"table", table_seeds, run_table},
          {"tags", tags_seeds, run_tags},    {"jsonl", json_lines_seeds, run_json_lines},
          {"lines", lines_seeds, run_lines}, {"coco", coco_seeds, run_coco}};
}

}  // namespace stoker::fuzz

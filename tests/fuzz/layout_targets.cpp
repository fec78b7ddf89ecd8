// The annotations of Pascal VOC and YOLO, and SVMlight's rows.
#include "formats/layouts/yolo_description.h"
#include "fuzz/reading.h"
#include "fuzz/target.h"
#include "fuzz/writing.h"

namespace stoker::fuzz {
namespace {

Seeds voc_seeds() {
  put("voc/JPEGImages/a.png", png_file());
  return {
      "<annotation><size><width>6</width><height>4</height></size><object><name>dog</name>"
      "<difficult>1</difficult><bndbox><xmin>1</xmin><ymin>0</ymin><xmax>5.5</xmax>"
      "<ymax>4</ymax></bndbox></object></annotation>"};
}

void run_voc(const std::string& input) {
  put("voc/Annotations/a.xml", input);
  open_and_read(workspace() / "voc");
}

Seeds yolo_seeds() {
  put("yolo/images/a.png", png_file());
  put("yolo/boxes.yaml", "train: images\nnc: 2\n");
  put("yolo/poses.yaml", "train: images\nnc: 2\nkpt_shape: [2, 3]\n");
  return {concat("1 0.5 0.5 0.5 0.25\n\n0 0 0 1 0.5 0.5 1\n", separator, "0 0 0 1 0.5 0.5 1",
                 separator, "1 0.5 0.5 0.5 0.25 0.5 0.25 2 0 0 0")};
}

void run_yolo(const std::string& input) {
  const std::vector<std::string> parts = parts_of(input, 3);
  put("yolo/labels/a.txt", parts[0]);
  open_and_read(workspace() / "yolo/boxes.yaml");
  put("yolo/labels/a.txt", parts[1]);
  open_and_read(workspace() / "yolo/boxes.yaml", {.fields = {"boxes", "masks"}});
  put("yolo/labels/a.txt", parts[2]);
  open_and_read(workspace() / "yolo/poses.yaml");
}

Seeds yolo_description_seeds() {
  return {"path: a\ntrain: [b, c]\nval: d\ntest:\nnames:\n  0: cat\n  1: dog\nkpt_shape: [2, 3]\n",
          "train: ../a\nnc: 1\nnames: ['cat']\n"};
}

/// It is only parsed, since it may name any of the machine's folders.
void run_yolo_description(const std::string& input) { parse_yolo_description(input); }

Seeds svmlight_seeds() {
  return {"# a comment\n+1 qid:3 2:0.5 7:1e1 # another\r\n\n-1.5 qid:4\n", "1,4 0:1 1:2 5:3\n 2:1"};
}

void run_svmlight(const std::string& input) {
  const fs::path path = put("rows.svm", input);
  open_and_read(path, {.fields = {"indices", "values"}, .format = "svmlight"});
  // A few digits can rightly stand for a row of 2 GiB, and filling that would only cost time.
  std::size_t digits = 0;
  for (const char letter : input) {
    digits = letter >= '0' && letter <= '9' ? digits + 1 : 0;
    if (digits > 5) {
      return;
    }
  }
  open_and_read(path, {.format = "svmlight"});
}

}  // namespace

std::vector<Target> layout_targets() {
  return {{"voc", voc_seeds, run_voc},
          {"yolo", yolo_seeds, run_yolo},
          {"yolo_description", yolo_description_seeds, run_yolo_description},
          {"svmlight", svmlight_seeds, run_svmlight}};
}

}  // namespace stoker::fuzz

#include "image/fusion/target_names.h"

#include <algorithm>
#include <initializer_list>

namespace stoker::image {
namespace {

using WordList = std::initializer_list<std::string_view>;

bool is_capital(char letter) { return letter >= 'A' && letter <= 'Z'; }
bool is_small_letter(char letter) { return letter >= 'a' && letter <= 'z'; }
bool is_letter(char letter) { return is_capital(letter) || is_small_letter(letter); }

/// Takes the last word off a name. Empty if none is left.
std::string_view pop_word(std::string_view& name) {
  while (!name.empty() && !is_letter(name.back())) {
    name.remove_suffix(1);
  }
  std::size_t start = name.size();
  while (start > 0 && is_letter(name[start - 1])) {
    --start;
    if (start > 0 && is_capital(name[start]) && is_small_letter(name[start - 1])) {
      break;
    }
  }
  const std::string_view word = name.substr(start);
  name = name.substr(0, start);
  return word;
}

bool is_among(std::string_view word, WordList words) {
  const auto is_same = [](char letter, char small) { return (letter | ('a' - 'A')) == small; };
  return std::ranges::any_of(
      words, [&](std::string_view known) { return std::ranges::equal(word, known, is_same); });
}

bool has_word(std::string_view name, WordList words) {
  while (!name.empty()) {
    if (is_among(pop_word(name), words)) {
      return true;
    }
  }
  return false;
}

/// The last word that is not one of `suffixes`.
std::string_view head_word(std::string_view name, WordList suffixes = {}) {
  std::string_view word = pop_word(name);
  while (!name.empty() && is_among(word, suffixes)) {
    word = pop_word(name);
  }
  return word;
}

bool states_other_kind(std::string_view name) {
  return last_part_of(name) == "image" || names_plain_array(name);
}

bool is_geometry_word(std::string_view word) {
  return is_among(
      word, {"bbox",     "bboxes",    "bndbox", "box",  "boxes",        "contours",     "joints",
             "keypoint", "keypoints", "kps",    "kpts", "landmark",     "landmarks",    "polygon",
             "polygons", "polys",     "rects",  "rois", "segmentation", "segmentations"});
}

}  // namespace

bool names_mask(std::string_view name) {
  return has_word(name, {"labelmap", "mask", "masks", "seg", "segmap", "segmentation",
                         "segmentations", "semseg", "trimap"}) &&
         !has_word(name, {"attention", "attn"}) && !states_other_kind(name);
}

bool names_labels(std::string_view name) {
  return has_word(name, {"annotation", "annotations", "instance", "instances", "label", "labels",
                         "panoptic", "semantic"}) &&
         !states_other_kind(name);
}

bool names_corner_boxes(std::string_view name) {
  return is_among(head_word(name, {"xyxy"}), {"bboxes", "boxes"}) &&
         !has_word(name, {"coco", "cxcywh", "norm", "normalized", "rel", "relative", "xywh", "yolo",
                          "yxyx"});
}

bool names_points(std::string_view name) {
  return is_among(head_word(name, {"d", "xy"}),
                  {"joints", "keypoints", "kps", "kpts", "landmarks"});
}

bool names_coordinate(std::string_view name) {
  const std::string_view last = pop_word(name);
  if (is_among(last, {"min", "max"})) {
    return is_among(pop_word(name), {"x", "y"});
  }
  return is_among(last, {"xmin", "xmins", "xmax", "xmaxs", "ymin", "ymins", "ymax", "ymaxs"}) ||
         (is_among(last, {"x", "y"}) && is_geometry_word(pop_word(name)));
}

bool names_geometry(std::string_view name) {
  return names_coordinate(name) ||
         (is_geometry_word(head_word(name, {"d", "cxcywh", "xy", "xywh", "xyxy", "yxyx"})) &&
          !has_word(name, {"has", "n", "num"}));
}

bool names_targets(std::string_view name) {
  return is_among(head_word(name), {"annotation", "annotations", "detections", "gt", "label",
                                    "labels", "objects", "target", "targets"});
}

bool names_box_attribute(std::string_view name) {
  return !names_image_attribute(name) &&
         (has_word(last_part_of(name), {"bbox", "box"}) ||
          is_among(head_word(last_part_of(name), {"id", "ids", "name", "names"}),
                   {"area",  "areas",      "categories",  "category",  "class",     "classes",
                    "cls",   "confidence", "confidences", "crowd",     "difficult", "id",
                    "ids",   "instance",   "iscrowd",     "keypoints", "label",     "labels",
                    "masks", "name",       "names",       "occluded",  "score",     "scores",
                    "track", "truncated"}));
}

bool names_image_attribute(std::string_view name) {
  return names_plain_array(name) ||
         has_word(last_part_of(name), {"attention", "image", "img", "input", "shape", "size"});
}

bool names_area(std::string_view name) { return is_among(head_word(name), {"area", "areas"}); }

}  // namespace stoker::image

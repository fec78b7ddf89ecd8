#include "formats/layouts/yolo_description.h"

#include <yaml-cpp/yaml.h>

#include <algorithm>

#include "base/encoding/text.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

bool has_yaml_value(const YAML::Node& node) { return node.IsDefined() && !node.IsNull(); }

std::string yaml_text(const YAML::Node& node, std::string_view key) {
  if (!node.IsScalar()) {
    throw DataError("line ", node.Mark().line + 1, ": expected text or a number in '", key, "'");
  }
  return node.Scalar();
}

/// Not the library's conversion, which takes "010" for octal.
std::int64_t yaml_count(const YAML::Node& node, std::string_view key) {
  constexpr std::int64_t max_count = 1 << 24;
  const std::string text = yaml_text(node, key);
  const std::int64_t count = parse_integer(text).value_or(-1);
  if (count < 0 || count > max_count) {
    throw DataError("line ", node.Mark().line + 1, ": expected a number from 0 to ", max_count,
                    " in '", key, "', got '", printable(text), "'");
  }
  return count;
}

/// Of one value, or of a list.
std::vector<std::string> yaml_texts(const YAML::Node& node, std::string_view key) {
  if (!node.IsSequence()) {
    return {yaml_text(node, key)};
  }
  std::vector<std::string> texts;
  texts.reserve(node.size());
  for (const auto& entry : node) {
    texts.push_back(yaml_text(entry, key));
  }
  return texts;
}

std::vector<std::string> yolo_class_names(const YAML::Node& names) {
  if (names.IsSequence()) {
    return yaml_texts(names, "names");
  }
  if (!names.IsMap()) {
    throw DataError("expected 'names' to be a list, or to map numbers to names");
  }
  std::map<std::int64_t, std::string> numbered;
  for (const auto& entry : names) {
    numbered[yaml_count(entry.first, "names")] = yaml_text(entry.second, "names");
  }
  std::vector<std::string> classes;
  for (const auto& [number, name] : numbered) {
    if (number != std::ssize(classes)) {
      throw DataError("'names' has no class ", classes.size(), ", but has ", number);
    }
    classes.push_back(name);
  }
  return classes;
}

void read_yolo_classes(const YAML::Node& top, YoloDescription& description) {
  const bool has_names = has_yaml_value(top["names"]);
  if (has_names) {
    description.classes = yolo_class_names(top["names"]);
  }
  const std::int64_t named = std::ssize(description.classes);
  description.class_count = has_yaml_value(top["nc"]) ? yaml_count(top["nc"], "nc") : named;
  if (has_names && description.class_count != named) {
    throw DataError("'nc' is ", description.class_count, ", but 'names' has ", named, " classes");
  }
  if (description.class_count == 0) {
    throw DataError("expected the classes in 'names', or their count in 'nc'");
  }
}

void read_yolo_keypoints(const YAML::Node& shape, YoloDescription& description) {
  if (shape.IsSequence() && shape.size() == 2) {
    description.keypoint_count = yaml_count(shape[0], "kpt_shape");
    description.keypoint_size = yaml_count(shape[1], "kpt_shape");
  }
  if (description.keypoint_size != 2 && description.keypoint_size != 3) {
    throw DataError("expected 'kpt_shape' to be [count, 2] or [count, 3]");
  }
}

void read_yolo_twins(const YAML::Node& twins, YoloDescription& description) {
  for (const auto& twin : twins) {
    description.keypoint_twins.push_back(yaml_count(twin, "flip_idx"));
  }
  const auto is_point = [&](std::int64_t twin) { return twin < description.keypoint_count; };
  if (std::ssize(description.keypoint_twins) != description.keypoint_count ||
      !std::ranges::all_of(description.keypoint_twins, is_point)) {
    throw DataError("expected 'flip_idx' to number a twin for each of the ",
                    description.keypoint_count, " keypoints");
  }
}

YoloDescription describe_yolo(const YAML::Node& top) {
  if (!top.IsMap()) {
    throw DataError("expected YOLO's keys, such as 'train' and 'names'");
  }
  YoloDescription description;
  description.path = has_yaml_value(top["path"]) ? yaml_text(top["path"], "path") : "";
  for (const char* split : {"train", "val", "valid", "validation", "test", "minival"}) {
    if (has_yaml_value(top[split])) {
      std::vector<std::string> entries = yaml_texts(top[split], split);
      std::erase(entries, "");
      if (!entries.empty()) {
        description.splits[split] = std::move(entries);
      }
    }
  }
  if (description.splits.empty()) {
    throw DataError("expected the images of a split in 'train', 'val' or 'test'");
  }
  read_yolo_classes(top, description);
  if (has_yaml_value(top["kpt_shape"])) {
    read_yolo_keypoints(top["kpt_shape"], description);
    if (has_yaml_value(top["flip_idx"])) {
      read_yolo_twins(top["flip_idx"], description);
    }
  }
  return description;
}

}  // namespace

YoloDescription parse_yolo_description(const std::string& yaml) {
  try {
    return describe_yolo(YAML::Load(yaml));
  } catch (const YAML::Exception& error) {
    throw DataError("line ", error.mark.line + 1, ": invalid YAML: ", printable(error.msg));
  }
}

}  // namespace stoker

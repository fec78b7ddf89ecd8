#include "formats/columns/column_names.h"

#include <algorithm>

#include "base/encoding/text.h"
#include "base/lists.h"
#include "formats/files/listing.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> plain_names) {
  return contains(plain_names, plain_name(name));
}

/// Unlike a path or a sentence that happens to have one of the words.
bool may_be_name(std::string_view name) {
  return name.find_first_of("/\\") == std::string_view::npos && !medium_by_name(name) &&
         std::ranges::count(name, ' ') < 3;
}

}  // namespace

std::string plain_name(std::string_view name) {
  std::string plain = lower_case(trim(name));
  std::erase_if(plain, [](char letter) { return letter == ' ' || letter == '_' || letter == '-'; });
  return plain;
}

bool names_classes(std::string_view name) {
  return is_one_of(name,
                   {"label", "labels", "class", "classid", "classname", "category", "target"});
}

bool names_class_names(std::string_view name) {
  return is_one_of(name,
                   {"category", "categoryname", "class", "classname", "labelname", "labeltext"});
}

bool names_samples(std::string_view name) {
  return may_be_name(name) && !has_word(name, {"url", "link"}) &&
         has_word(name, {"image", "images", "img", "audio", "wav", "path", "filepath"});
}

bool names_files(std::string_view name) {
  return names_samples(name) ||
         (may_be_name(name) && has_word(name, {"file", "filename", "fname"}));
}

bool names_ids(std::string_view name) {
  return is_one_of(name, {"id", "idcode", "name", "imageid", "imagename", "imgid", "fileid"});
}

bool is_usual_column_name(std::string_view name) {
  return names_classes(name) || names_ids(name) ||
         is_one_of(name, {"image", "img", "audio", "path", "filepath", "imagepath", "file",
                          "filename", "fname", "mask", "text", "caption", "sentence", "split"});
}

std::string unnamed_column(std::size_t column) { return concat("field_", column); }

std::string take_free_name(const std::string& name, std::set<std::string>& taken) {
  std::string free = name;
  // From the count on, so that a header of one name throughout takes linear time.
  for (std::size_t number = taken.contains(name + ".9") ? taken.size() : 1;
       !taken.insert(free).second; ++number) {
    free = concat(name, ".", number);
  }
  return free;
}

}  // namespace stoker

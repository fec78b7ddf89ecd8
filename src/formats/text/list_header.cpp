#include "formats/text/list_header.h"

#include <algorithm>
#include <array>

#include "base/encoding/text.h"
#include "formats/files/listing.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

constexpr std::array<std::string_view, 7> label_names = {
    "label", "class", "category", "target", "labels", "class_name", "class_id"};

bool names_samples(const std::string& name) {
  return has_word(name, {"image", "images", "img", "audio", "wav", "path", "filepath"});
}

}  // namespace

bool is_header(const std::vector<std::string>& row) {
  return std::ranges::any_of(row, [](const std::string& name) {
    const bool is_a_name = name.find_first_of("./\\") == std::string::npos;
    return is_a_name &&
           (std::ranges::count(label_names, lower_case(name)) > 0 || names_masks(name) ||
            names_samples(name) || has_word(name, {"file", "filename"}));
  });
}

std::size_t sample_column(const std::vector<std::string>& header, std::vector<std::size_t> files) {
  const auto narrow_to = [&](const auto& is_wanted) {
    const auto is_other = [&](std::size_t column) { return !is_wanted(header.at(column)); };
    if (!std::ranges::all_of(files, is_other)) {
      std::erase_if(files, is_other);
    }
  };
  narrow_to([](const std::string& name) { return !names_masks(name); });
  narrow_to(names_samples);
  if (files.size() > 1) {
    throw DataError("both '", header[files[0]], "' and '", header[files[1]],
                    "' name files; in the ", "header, call only the one with the samples 'path'");
  }
  return files.at(0);
}

std::optional<std::size_t> label_column(const std::vector<std::string>& header, std::size_t path) {
  for (const std::string_view name : label_names) {
    const std::size_t column = std::ranges::find(header, name, lower_case) - header.begin();
    if (column < header.size() && column != path) {
      return column;
    }
  }
  for (std::size_t column = 0; column < header.size(); ++column) {
    if (column != path && has_word(header[column], {"mask", "masks"})) {
      return column;
    }
  }
  return std::nullopt;
}

bool names_no_class(const std::string& name) {
  constexpr std::array<std::string_view, 8> names = {
      "", "id", "index", "idx", "caption", "text", "description", "unnamed: 0"};
  return std::ranges::count(names, lower_case(name)) > 0;
}

}  // namespace stoker

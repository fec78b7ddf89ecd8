#include "formats/layouts/voc_annotation.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <pugixml.hpp>

#include "base/encoding/text.h"
#include "formats/layouts/words.h"
#include "stoker/base/error.h"

namespace stoker {
namespace {

/// `otherwise` stands in for an element that is missing or empty.
double number_in_element(const pugi::xml_node& parent, const char* name,
                         std::optional<double> otherwise = {}) {
  const std::string_view text = trim(parent.child_value(name));
  if (text.empty() && otherwise) {
    return *otherwise;
  }
  return with_place(concat("<", name, ">"), [&] {
    const double value = number_in_word(text);
    if (std::isnan(value) || std::abs(value) > std::numeric_limits<float>::max()) {
      throw DataError("expected a finite number, got ", value);
    }
    return value;
  });
}

VocAnnotation::Entry parse_voc_object(const pugi::xml_node& object) {
  const std::string name(trim(object.child_value("name")));
  const pugi::xml_node box = object.child("bndbox");
  if (name.empty() || box.empty()) {
    throw DataError("expected a <name> and a <bndbox>");
  }
  const std::string difficult = lower_case(trim(object.child_value("difficult")));
  const bool is_word = difficult == "true" || difficult == "false" || difficult == "unspecified";
  return {name,
          {number_in_element(box, "xmin"), number_in_element(box, "ymin"),
           number_in_element(box, "xmax"), number_in_element(box, "ymax")},
          is_word ? difficult == "true" : number_in_element(object, "difficult", 0) != 0};
}

}  // namespace

VocAnnotation parse_voc_annotation(const std::string& xml) {
  pugi::xml_document document;
  const pugi::xml_parse_result result =
      document.load_buffer(xml.data(), xml.size(), pugi::parse_default, pugi::encoding_utf8);
  if (result.status != pugi::status_ok) {
    const std::string_view before = std::string_view(xml).substr(0, result.offset);
    throw DataError("line ", std::ranges::count(before, '\n') + 1,
                    ": invalid XML: ", result.description());
  }
  const pugi::xml_node top = document.document_element();
  if (std::string_view(top.name()) != "annotation") {
    throw DataError("expected an <annotation>, got <", printable(top.name()), ">");
  }
  VocAnnotation annotation{number_in_element(top.child("size"), "width", 0),
                           number_in_element(top.child("size"), "height", 0),
                           {}};
  for (const pugi::xml_node& object : top.children("object")) {
    annotation.objects.push_back(with_place(concat("object ", annotation.objects.size() + 1),
                                            [&] { return parse_voc_object(object); }));
  }
  return annotation;
}

}  // namespace stoker

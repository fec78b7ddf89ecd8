// The core's rules on targets, for the Python code that converts values or moves them itself.
#include <nanobind/stl/string_view.h>

#include "image/fusion/box_rows.h"
#include "image/fusion/target_names.h"
#include "parts.h"

namespace stoker::python {
namespace {

/// The fields of a flattened sample that lose a row when the field `name` loses a box.
std::vector<std::string> fields_of_boxes(nb::handle flattened, const std::string& name) {
  Sample sample = to_columns(flattened);
  sample.set({name, sample[name], Kind::boxes});
  const Field& boxes = sample.field(name);
  image::check_box_rows(sample, boxes);
  image::refuse_unclear_rows(sample, boxes);
  std::vector<std::string> names;
  for (const Field& field : sample.fields()) {
    if (image::belongs_to_boxes(sample, field, boxes)) {
      names.push_back(field.name);
    }
  }
  return names;
}

}  // namespace

void bind_targets(nb::module_& module) {
  module.def("names_mask", image::names_mask);
  module.def("names_labels", image::names_labels);
  module.def("names_geometry", image::names_geometry);
  module.def("fields_of_boxes", fields_of_boxes);
}

}  // namespace stoker::python

#include "convert/choices.h"
#include "formats/options.h"
#include "parts.h"

namespace stoker::python {
namespace {

namespace fs = std::filesystem;

DataFlow open_path(const fs::path& path, const std::vector<std::string>& fields,
                   const std::string& format, const std::optional<std::string>& split,
                   const std::optional<fs::path>& root, const std::optional<fs::path>& masks,
                   const std::optional<std::string>& encoding) {
  return open(path, {.fields = fields,
                     .format = choose("format", format, formats_by_name()),
                     .split = split.value_or(""),
                     .root = root.value_or(""),
                     .masks = masks.value_or(""),
                     .encoding = encoding.value_or("")});
}

}  // namespace

void bind_formats(nb::module_& module) {
  module.def("open", open_path, "path"_a, "fields"_a, "format"_a, "split"_a.none(), "root"_a.none(),
             "masks"_a.none(), "encoding"_a.none(), ReleasesGil());
  module.def("open_images", &open_images, ReleasesGil());
}

}  // namespace stoker::python

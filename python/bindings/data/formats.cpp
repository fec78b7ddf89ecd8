#include "convert/choices.h"
#include "convert/errors.h"
#include "data/outline.h"
#include "parts.h"
#include "stoker/formats/registry.h"

namespace stoker::python {
namespace {

namespace fs = std::filesystem;

DataFlow open_path(const fs::path& path, const std::vector<std::string>& fields,
                   const std::string& format, const std::optional<std::string>& split,
                   const std::optional<fs::path>& root, const std::optional<fs::path>& masks,
                   const std::optional<std::string>& encoding) {
  return open(path, {fields, format, split.value_or(""), root.value_or(""), masks.value_or(""),
                     encoding.value_or("")});
}

/// With the members of `stoker.Candidate`, in their order.
nb::object call_with_candidate(const std::shared_ptr<void>& function, const Candidate& candidate) {
  const OpenOptions& options = candidate.options;
  return call(shared_object(function), to_str(candidate.path.native()), candidate.is_folder,
              to_strs(options.fields), to_str(options.split), to_str(options.root.native()),
              to_str(options.masks.native()), to_str(options.encoding));
}

void register_functions(const std::string& name, const std::string& takes,
                        const std::vector<std::string>& options, nb::object fits, nb::object read) {
  const std::map<std::string, FormatReader::Takes> kinds = {{"files", FormatReader::files},
                                                            {"folders", FormatReader::folders},
                                                            {"both", FormatReader::both}};
  const auto ask = [function = share(std::move(fits))](const Candidate& candidate) {
    return in_function([&] { return nb::cast<bool>(call_with_candidate(function, candidate)); });
  };
  const auto make = [function = share(std::move(read))](const Candidate& candidate) {
    return in_function([&] {
      const nb::object flow = call_with_candidate(function, candidate);
      return with_owner(nb::cast<DataFlow>(flow.attr("_native")), share(flow));
    });
  };
  register_format({name, choose("takes", takes, kinds), options, ask, make});
}

}  // namespace

void bind_formats(nb::module_& module) {
  module.def("open", open_path, "path"_a, "fields"_a, "format"_a, "split"_a.none(), "root"_a.none(),
             "masks"_a.none(), "encoding"_a.none(), ReleasesGil());
  module.def("open_images", &open_images, ReleasesGil());
  module.def("register_format", register_functions);
  module.def("format_names", &format_names, R"(Lists what `format=` can name.

Returns:
    The names, in the order in which `open` asks the formats.

Example:
    >>> assert "coco" in stoker.format_names())");
}

}  // namespace stoker::python

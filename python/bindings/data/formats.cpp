#include <nanobind/stl/variant.h>

#include "base/lists.h"
#include "convert/choices.h"
#include "convert/errors.h"
#include "data/outline.h"
#include "formats/files/shard_names.h"
#include "parts.h"
#include "stoker/formats/registry.h"

namespace stoker::python {
namespace {

namespace fs = std::filesystem;

using PathOrPaths = std::variant<fs::path, std::vector<fs::path>>;

DataFlow open_path(const PathOrPaths& path, const std::vector<std::string>& fields,
                   const std::string& format, const std::optional<std::string>& split,
                   const std::optional<fs::path>& root, const std::optional<fs::path>& masks,
                   const std::optional<std::string>& encoding) {
  const OpenOptions options{fields,
                            format,
                            split.value_or(""),
                            root.value_or(""),
                            masks.value_or(""),
                            encoding.value_or("")};
  return std::visit([&](const auto& given) { return open(given, options); }, path);
}

/// Names come as paths, which unlike strings may hold any bytes.
StrList choose_shards(const fs::path& place, const std::vector<fs::path>& names,
                      const std::string& split) {
  const auto text_of_path = [](const fs::path& name) { return name.string(); };
  const std::vector<std::string> chosen =
      names_in_split(place.string(), list_of(names, text_of_path), split);
  check_no_shard_is_missing(place.string(), chosen);
  return to_strs(chosen);
}

StrList splits_of_paths(const std::vector<fs::path>& names) {
  return to_strs(splits_of_names(list_of(names, [](const fs::path& one) { return one.string(); })));
}

/// With the members of `stoker.Candidate`, in their order.
nb::object call_with_candidate(const std::shared_ptr<void>& function, const Candidate& candidate) {
  const OpenOptions& options = candidate.options;
  const auto files = list_of(candidate.files, [](const fs::path& file) { return file.string(); });
  return call(shared_object(function), to_str(candidate.path.native()), candidate.is_folder,
              to_strs(options.fields), to_str(options.split), to_str(options.root.native()),
              to_str(options.masks.native()), to_str(options.encoding), to_strs(files));
}

void register_functions(const std::string& name, const std::string& takes,
                        const std::vector<std::string>& options, nb::object fits, nb::object read,
                        bool joins_files) {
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
  register_format({name, choose("takes", takes, kinds), options, ask, make, joins_files});
}

}  // namespace

void bind_formats(nb::module_& module) {
  module.def("open", open_path, "path"_a, "fields"_a, "format"_a, "split"_a.none(), "root"_a.none(),
             "masks"_a.none(), "encoding"_a.none(), ReleasesGil());
  module.def("open_images", &open_images, ReleasesGil());
  module.def("choose_shards", choose_shards, "place"_a, "names"_a, "split"_a,
             "The names of one split. Raises if a split has to be chosen, or a shard is missing.");
  module.def("splits_of_names", splits_of_paths, "names"_a,
             "The split of each name, or an empty list if the names tell of none.");
  module.def("split_words", [](const fs::path& name) { return split_words(name.native()); });
  module.def("find_split", &find_split);
  module.def("choose_split", [](const fs::path& place, const std::vector<std::string>& splits,
                                const std::string& wanted) {
    return choose_split(place.native(), splits, wanted);
  });
  module.def("register_format", register_functions);
  module.def("format_names", &format_names, R"(Lists what `format=` can name.

Returns:
    The names, in the order in which `open` asks the formats.

Example:
    >>> assert "coco" in stoker.format_names())");
}

}  // namespace stoker::python

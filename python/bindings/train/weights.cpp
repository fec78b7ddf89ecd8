// Safetensors files, and matching stored weights to a model's.
#include "stoker/train/weights.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>

#include "io/file.h"
#include "io/remote/bucket_volume.h"
#include "parts.h"
#include "stoker/train/callbacks.h"

namespace stoker::python {
namespace {

namespace fs = std::filesystem;

using Metadata = std::map<std::string, std::string>;
using Slot = std::tuple<std::string, std::vector<std::int64_t>, std::uintptr_t, bool, bool>;

std::pair<ArrayDict, LoadReport> match_slots(const std::vector<Slot>& slots,
                                             const ArrayDict& stored,
                                             const decltype(LoadOptions::rename)& rename,
                                             const std::vector<std::string>& ignore, bool strict) {
  std::vector<internal::WeightSlot> model;
  model.reserve(slots.size());
  for (const auto& [name, shape, identity, takes_any_shape, is_optional] : slots) {
    model.push_back({name, Shape(shape), identity, takes_any_shape, is_optional});
  }
  const internal::MatchedWeights matched =
      internal::match_weights(model, to_named_arrays(stored), {rename, ignore, strict});
  return {to_python(matched.arrays), matched.report};
}

}  // namespace

void bind_weights(nb::module_& module) {
  module.def("save_safetensors",
             [](const fs::path& path, const ArrayDict& arrays, const Metadata& metadata) {
               const Safetensors contents{to_named_arrays(arrays), metadata};
               without_gil([&] { save_safetensors(path, contents); });
             });
  module.def("load_safetensors", [](const fs::path& path) {
    const Safetensors contents = without_gil([&] { return load_safetensors(path); });
    return std::pair(to_python(contents.arrays), contents.metadata);
  });
  module.def("read_weights", [](const fs::path& path) {
    return to_python(without_gil([&] { return internal::read_weights(path); }));
  });
  module.def(
      "is_in_bucket", [](const fs::path& path) { return is_bucket(*locate(path).volume); },
      ReleasesGil());
  module.def(
      "can_lock", [](const fs::path& path) { return File(path, File::Mode::append).try_lock(); },
      ReleasesGil());
  module.def("best_weights", best_weights, "run_dir"_a, ReleasesGil());
  module.def("last_weights", last_weights, "run_dir"_a, ReleasesGil());
  module.def("averaged_weights", averaged_weights, "run_dir"_a, ReleasesGil());

  nb::class_<LoadReport> report(module, "LoadReport", "The names that `load_weights` has met.");
  report.def_ro("loaded", &LoadReport::loaded)
      .def_ro("missing", &LoadReport::missing, "The model has them, and they are not stored.")
      .def_ro("extra", &LoadReport::extra, "They are stored, and the model does not have them.")
      .def_ro("misshapen", &LoadReport::misshapen);
  show_attributes(report, {"missing", "extra", "misshapen"});
  module.def("match_weights", match_slots);
}

}  // namespace stoker::python

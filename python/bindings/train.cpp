// The Trainer, over a learner written in Python. `stoker._learner` has the object that this calls.
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>

#include "choices.h"
#include "parts.h"
#include "stoker/train/callbacks.h"
#include "stoker/train/trainer.h"

namespace stoker::python {
namespace {

namespace fs = std::filesystem;

StepOutputs to_outputs(nb::handle outputs) {
  StepOutputs readers;
  for (const auto& [name, value] : nb::cast<nb::dict>(outputs)) {
    readers[from_str(name)] = [kept = share(nb::borrow(value))] {
      const WithGil gil;
      return nb::cast<double>(
          call(reinterpret_cast<PyObject*>(&PyFloat_Type), shared_object(kept)));
    };
  }
  return readers;
}

class PythonLearner final : public Learner {
 public:
  explicit PythonLearner(nb::handle bridge) : bridge_(bridge) {}

  void seed(std::uint64_t seed) override {
    ++deliveries;
    send("seed", seed);
  }
  StepOutputs backward(const Batch& batch, double weight) override {
    const WithGil gil;
    return to_outputs(bridge_.call_method("backward", to_python(batch), weight));
  }
  void apply() override { send("apply"); }
  void discard() override { send("discard"); }
  StepOutputs evaluate(const Batch& batch) override {
    ++deliveries;
    const WithGil gil;
    return to_outputs(bridge_.call_method("evaluate", to_python(batch)));
  }

  NamedArrays weights() const override { return get_arrays("weights"); }
  void load_weights(const NamedArrays& weights) override { set_arrays("load_weights", weights); }
  std::string optimizer_name() const override {
    const WithGil gil;
    return from_str(bridge_.call_method("optimizer_name"));
  }
  NamedArrays optimizer_state() const override { return get_arrays("optimizer_state"); }
  void load_optimizer_state(const NamedArrays& state) override {
    set_arrays("load_optimizer_state", state);
  }

  Hyperparameters hyperparameters() const override {
    const WithGil gil;
    return nb::cast<Hyperparameters>(bridge_.call_method("hyperparameters"));
  }
  void set_hyperparameter(const std::string& name, const std::vector<double>& values) override {
    send("set_hyperparameter", name, values);
  }

 private:
  template <typename... Arguments>
  void send(const char* method, const Arguments&... arguments) const {
    const WithGil gil;
    bridge_.call_method(method, arguments...);
  }

  NamedArrays get_arrays(const char* method) const {
    const WithGil gil;
    return to_named_arrays(bridge_.call_method(method));
  }

  void set_arrays(const char* method, const NamedArrays& arrays) const {
    const WithGil gil;
    bridge_.call_method(method, to_python(arrays));
  }

  WeakObject bridge_;
};

struct PythonTrainer {
  PythonTrainer(nb::handle bridge, const DataFlow& flow, const std::optional<fs::path>& run_dir,
                const std::string& resume, bool quiet, std::int64_t log_every, bool handle_signals)
      : learner(bridge),
        trainer(
            learner, flow,
            {.run_dir = run_dir.value_or(fs::path()),
             .resume = choose<Resume>(
                 "resume", resume,
                 {{"auto", Resume::automatic}, {"never", Resume::never}, {"force", Resume::force}}),
             .quiet = quiet,
             .log_every = log_every,
             .handle_signals = handle_signals}) {}
  PythonTrainer(const PythonTrainer&) = delete;
  PythonTrainer& operator=(const PythonTrainer&) = delete;

  PythonLearner learner;
  Trainer trainer;
};

using Metadata = std::map<std::string, std::string>;

void bind_weights(nb::module_& module) {
  module.def("save_safetensors",
             [](const fs::path& path, const ArrayDict& arrays, const Metadata& metadata) {
               const Safetensors contents{to_named_arrays(arrays), metadata};
               const WithoutGil released;
               save_safetensors(path, contents);
             });
  module.def("load_safetensors", [](const fs::path& path) {
    const Safetensors contents = [&] {
      const WithoutGil released;
      return load_safetensors(path);
    }();
    return std::pair(to_python(contents.arrays), contents.metadata);
  });
  module.def("best_weights", best_weights, "run_dir"_a, "The file that `KeepBest` saves.");
  module.def("last_weights", last_weights, "run_dir"_a, "The weights of the newest checkpoint.");
}

}  // namespace

void bind_train(nb::module_& module) {
  bind_weights(module);
  nb::class_<PythonTrainer>(module, "Trainer")
      .def(nb::init<nb::handle, const DataFlow&, const std::optional<fs::path>&, const std::string&,
                    bool, std::int64_t, bool>(),
           "bridge"_a, "flow"_a, "run_dir"_a.none(), "resume"_a, "quiet"_a, "log_every"_a,
           "handle_signals"_a)
      .def("add", [](PythonTrainer& self,
                     const std::shared_ptr<Callback>& callback) { self.trainer.add(callback); })
      .def(
          "fit",
          [](PythonTrainer& self, std::int64_t epochs) { return self.trainer.fit({epochs}); },
          ReleasesGil())
      .def("progress", [](const PythonTrainer& self) { return self.trainer.progress(); });
  module.def("evaluate", [](nb::handle bridge, const DataFlow& flow) {
    PythonLearner learner(bridge);
    const WithoutGil released;
    return evaluate(learner, flow);
  });
  module.def("with_classes_of", with_classes_of);
}

}  // namespace stoker::python

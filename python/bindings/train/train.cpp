// The Trainer and validation.
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>

#include "base/lists.h"
#include "convert/arrays.h"
#include "convert/choices.h"
#include "group/launcher.h"
#include "parts.h"
#include "stoker/base/large_copy.h"
#include "stoker/group/launch.h"
#include "stoker/train/trainer.h"
#include "stoker/train/validation.h"
#include "train/group.h"
#include "train/learner.h"
#include "train/loop/stop_signals.h"

namespace stoker::python {
namespace {

void copy_bytes(nb::handle source, nb::handle target) {
  const auto from = nb::cast<nb::ndarray<const std::uint8_t, nb::c_contig>>(source, false);
  const auto into = nb::cast<nb::ndarray<std::uint8_t, nb::c_contig>>(target, false);
  const WithoutGil released;
  internal::copy_over_cores({from.data(), from.size()}, {into.data(), into.size()});
}

struct PythonTrainer {
  PythonTrainer(nb::handle bridge, const DataFlow& flow, const TrainerOptions& options)
      : learner(make_learner(bridge)), trainer(*learner, flow, options) {}

  std::unique_ptr<Learner> learner;
  Trainer trainer;
};

void bind_options(nb::module_& module) {
  using Options = TrainerOptions;
  nb::class_<Options>(module, "TrainerOptions")
      .def(
          "__init__",
          [](Options* self, const std::string& resume, const std::string& non_finite) {
            new (self) Options{.resume = choose<Resume>("resume", resume,
                                                        {{"auto", Resume::automatic},
                                                         {"never", Resume::never},
                                                         {"force", Resume::force}}),
                               .non_finite = choose<NonFinite>(
                                   "non_finite", non_finite,
                                   {{"fail", NonFinite::fail}, {"skip", NonFinite::skip}})};
          },
          "resume"_a, "non_finite"_a)
      .def_rw("run_dir", &Options::run_dir)
      .def_rw("quiet", &Options::quiet)
      .def_rw("log_every", &Options::log_every)
      .def_rw("handle_signals", &Options::handle_signals)
      .def_rw("steps_per_epoch", &Options::steps_per_epoch)
      .def_rw("accumulate", &Options::accumulate)
      .def_rw("freeze", &Options::freeze)
      .def_rw("scale_gradients", &Options::scale_gradients)
      .def_rw("clip_value", &Options::clip_value)
      .def_rw("clip_norm", &Options::clip_norm)
      .def("set_group", [](Options& self, nb::handle group) { self.group = to_group(group); })
      .def("set_compression",
           [](Options& self, const std::string& name) {
             self.sync = AllReduce{choose<Compression>(
                 "compression", name,
                 {{"float16", Compression::float16}, {"bfloat16", Compression::bfloat16}})};
           })
      .def("set_local_steps",
           [](Options& self, std::int64_t steps) { self.sync = LocalSteps{steps}; })
      .def("set_parameter_server",
           [](Options& self, std::int64_t steps, nb::handle combine, std::int64_t staleness) {
             self.sync = ParameterServer{steps, to_combiner(combine), staleness};
           });
}

/// Refers weakly to `function`, which may be None.
Finish to_finish(nb::handle function) {
  if (function.is_none()) {
    return {};
  }
  return [weak = WeakObject(function)](const Totals& totals) {
    const WithGil gil;
    return nb::cast<Metrics>(call(weak.get(), to_python(totals)));
  };
}

/// Refers weakly to a `stoker._train.metrics.MetricBridge`.
class PythonMetric final : public Metric {
 public:
  explicit PythonMetric(nb::handle bridge) : bridge_(bridge) {}

  void reset() override {
    const WithGil gil;
    bridge_.call_method("reset");
  }
  void update(const NamedArrays& outputs) override {
    const WithGil gil;
    bridge_.call_method("update", to_python(outputs));
  }
  Metrics compute() override {
    const WithGil gil;
    return nb::cast<Metrics>(bridge_.call_method("compute"));
  }

 private:
  WeakObject bridge_;
};

using Bridges = std::vector<nb::object>;

std::vector<std::shared_ptr<Metric>> to_metrics(const Bridges& bridges) {
  return list_of(bridges, [](const nb::object& bridge) -> std::shared_ptr<Metric> {
    return std::make_shared<PythonMetric>(bridge);
  });
}

void bind_validation(nb::module_& module) {
  nb::class_<Validate, Callback>(module, "Validate")
      .def(
          "__init__",
          [](Validate* self, const DataFlow& flow, const std::string& prefix,
             const Intervals& every, nb::handle finish, const Bridges& metrics) {
            new (self)
                Validate(flow, {prefix, every.every_steps, every.every_epochs, every.every_minutes,
                                to_finish(finish), to_metrics(metrics)});
          },
          "flow"_a, "prefix"_a, "intervals"_a, "finish"_a.none(), "metrics"_a);
  module.def(
      "evaluate",
      [](nb::handle bridge, const DataFlow& flow, nb::handle function, nb::handle ranks,
         const Bridges& bridges) {
        const std::shared_ptr<Group> group = to_group(ranks);
        const std::unique_ptr<Learner> learner = make_learner(bridge);
        const Finish finish = to_finish(function);
        const std::vector<std::shared_ptr<Metric>> metrics = to_metrics(bridges);
        const WithoutGil released;
        return evaluate(*learner, flow, finish, *group, metrics);
      },
      "bridge"_a, "flow"_a, "finish"_a.none(), "group"_a, "metrics"_a);
  module.def("with_classes_of", with_classes_of);
}

}  // namespace

void bind_train(nb::module_& module) {
  bind_weights(module);
  bind_options(module);
  bind_validation(module);
  module.def("copy_over_cores", copy_bytes, "source"_a, "target"_a);
  nb::class_<PythonTrainer>(module, "Trainer")
      .def(nb::init<nb::handle, const DataFlow&, const TrainerOptions&>())
      .def("add", [](PythonTrainer& self,
                     const std::shared_ptr<Callback>& callback) { self.trainer.add(callback); })
      .def("add_sink", [](PythonTrainer& self,
                          const std::shared_ptr<Sink>& sink) { self.trainer.add_sink(sink); })
      .def(
          "fit",
          [](PythonTrainer& self, std::optional<std::int64_t> epochs,
             std::optional<std::int64_t> steps, std::optional<double> minutes) {
            return self.trainer.fit({epochs, steps, minutes});
          },
          "epochs"_a.none(), "steps"_a.none(), "minutes"_a.none(), ReleasesGil())
      .def("progress", [](const PythonTrainer& self) { return self.trainer.progress(); });
  module.def("sit_out_stop_signals",
             [](nb::handle is_handled) { sit_out_stop_signals(view_of(is_handled)); });
  module.def("launched_ranks", launched_ranks);
  module.def("launched_local_rank", launched_local_rank);
  module.def("group_timeout", [] { return group_timeout().count(); });
  module.def("parameter_table",
             [](nb::handle bridge) { return to_str(parameter_table(*make_learner(bridge))); });
}

}  // namespace stoker::python

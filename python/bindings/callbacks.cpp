// Callbacks, built in or written in Python. `stoker._callbacks` has the objects that these call.
#include "stoker/train/callbacks.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/shared_ptr.h>

#include "choices.h"
#include "parts.h"

namespace stoker::python {
namespace {

/// A run, as long as one of its hooks is under way.
struct RunHandle {
  Run& get() const {
    if (run == nullptr) {
      throw UsageError("a run can be used only while one of its callbacks is called");
    }
    return *run;
  }

  Run* run = nullptr;
};

class PythonCallback final : public Callback {
 public:
  /// Only the named `hooks` are called, which spares the GIL. `handle` lives as long as `bridge`.
  PythonCallback(nb::handle bridge, RunHandle& handle, std::vector<std::string> hooks)
      : bridge_(bridge), handle_(handle), hooks_(std::move(hooks)) {}

  std::string name() const override { return text_from("name"); }
  std::string settings() const override { return text_from("settings"); }
  std::string state() const override { return text_from("state"); }
  void load_state(const std::string& state) override {
    const WithGil gil;
    bridge_.call_method("load_state", to_str(state));
  }
  bool measures() const override {
    const WithGil gil;
    return nb::cast<bool>(bridge_.call_method("measures"));
  }

  void before_run(Run& run) override { call_hook("before_run", run); }
  void before_epoch(Run& run) override { call_hook("before_epoch", run); }
  void before_step(Run& run) override { call_hook("before_step", run); }
  void after_step(Run& run) override { call_hook("after_step", run); }
  void after_epoch(Run& run) override { call_hook("after_epoch", run); }
  void after_run(Run& run) override { call_hook("after_run", run); }

 private:
  std::string text_from(const char* method) const {
    const WithGil gil;
    return from_str(bridge_.call_method(method));
  }

  void call_hook(const char* hook, Run& run) {
    if (std::find(hooks_.begin(), hooks_.end(), hook) != hooks_.end()) {
      const WithGil gil;
      const auto end_access = [](RunHandle* handle) { handle->run = nullptr; };
      const std::unique_ptr<RunHandle, decltype(end_access)> access(&handle_, end_access);
      access->run = &run;
      bridge_.call_method("call_hook", hook);
    }
  }

  WeakObject bridge_;
  RunHandle& handle_;
  std::vector<std::string> hooks_;
};

void bind_history(nb::module_& module) {
  nb::class_<LogRecord> record(module, "LogRecord", "Values that were logged together.");
  record.def_ro("step", &LogRecord::step, "How many steps had been taken.")
      .def_ro("epoch", &LogRecord::epoch, "The epoch of the last of them, from 0.")
      .def_ro("seconds", &LogRecord::seconds, "Training time so far.")
      .def_ro("values", &LogRecord::values);
  show_attributes(record, {"step", "epoch", "values"});
  nb::class_<History>(module, "History", "All that a run has logged, in order.")
      .def_ro("records", &History::records)
      .def("values", &History::values, "name"_a, "Every value logged under `name`.")
      .def("last", &History::last, "name"_a, "The newest of them, or None.")
      .def("__repr__", [](const History& self) {
        return nb::str("<History of {} records; the last holds {}>")
            .format(self.records.size(),
                    self.records.empty() ? Metrics() : self.records.back().values);
      });
}

void bind_run(nb::module_& module) {
  nb::class_<Progress> progress(module, "Progress", "How far a run was when this was taken.");
  progress.def_ro("step", &Progress::step, "The updates of the weights so far.")
      .def_ro("epoch", &Progress::epoch, "The epoch under way, from 0.")
      .def_ro("step_in_epoch", &Progress::step_in_epoch)
      .def_ro("steps_per_epoch", &Progress::steps_per_epoch, "0 for a stream of unknown size.")
      .def_ro("epochs", &Progress::epochs)
      .def_ro("epoch_done", &Progress::epoch_done, "Whether the epoch's last step was taken.")
      .def_prop_ro("total_steps", &Progress::total_steps)
      .def_prop_ro("steps_done", &Progress::steps_done,
                   "How many of `total_steps` are done, which is what a schedule should follow.")
      .def_prop_ro("finished", &Progress::finished);
  show_attributes(progress, {"step", "epoch", "step_in_epoch", "steps_per_epoch", "epochs"});

  nb::class_<RunHandle>(module, "RunHandle")
      .def(nb::init<>())
      .def("progress", [](const RunHandle& self) { return self.get().progress(); })
      .def("history", [](const RunHandle& self) { return self.get().history(); })
      .def("logged", [](const RunHandle& self) { return self.get().logged(); })
      .def("outputs",
           [](const RunHandle& self) {
             Metrics values;
             for (const auto& [name, read] : self.get().outputs()) {
               values[name] = read();
             }
             return values;
           })
      .def("log", [](const RunHandle& self, const std::string& name,
                     double value) { self.get().log(name, value); })
      .def("announce",
           [](const RunHandle& self, const nb::str& text) { self.get().announce(from_str(text)); })
      .def("request_checkpoint", [](const RunHandle& self) { self.get().request_checkpoint(); })
      .def("request_stop", [](const RunHandle& self) { self.get().request_stop(); });
}

void bind_curves(nb::module_& module) {
  nb::class_<Curve>(module, "Curve", "A value over the course of a run, for `Schedule`.")
      .def(
          "__call__", [](const Curve& self, const Progress& at) { return self.value(at); },
          "progress"_a)
      .def("__repr__", [](const Curve& self) { return self.description; });
  module.def(
      "cosine",
      [](double peak, double warmup_epochs, double final) {
        return cosine(peak, {warmup_epochs, final});
      },
      "peak"_a, nb::kw_only(), "warmup_epochs"_a = 0.0, "final"_a = 0.0,
      "Rises in a straight line to `peak`, then falls along half a cosine to `final`.");
}

void bind_schedule(nb::module_& module) {
  nb::class_<Schedule, Callback>(module, "Schedule")
      .def(nb::init<std::string, Curve>())
      .def("__init__", [](Schedule* self, const std::string& name, const nb::callable& function) {
        new (self) Schedule(name, [weak = WeakObject(function)](Progress progress) {
          const WithGil gil;
          return nb::cast<double>(call(weak.get(), nb::cast(progress, nb::rv_policy::copy)));
        });
      });
}

}  // namespace

void bind_callbacks(nb::module_& module) {
  bind_history(module);
  bind_run(module);
  bind_curves(module);
  nb::class_<Callback>(module, "Callback");  // NOLINT(bugprone-unused-raii)
  nb::class_<PythonCallback, Callback>(module, "PythonCallback")
      .def(nb::init<nb::handle, RunHandle&, std::vector<std::string>>());
  nb::class_<Validate, Callback>(module, "Validate")
      .def("__init__", [](Validate* self, const DataFlow& flow, const std::string& prefix) {
        new (self) Validate(flow, {prefix});
      });
  nb::class_<KeepBest, Callback>(module, "KeepBest")
      .def(
          "__init__",
          [](KeepBest* self, const std::string& metric, const std::optional<std::string>& mode) {
            KeepBestOptions options;
            if (mode) {
              options.mode = choose<Mode>("mode", *mode, {{"min", Mode::min}, {"max", Mode::max}});
            }
            new (self) KeepBest(metric, options);
          },
          "metric"_a, "mode"_a.none());
  nb::class_<Checkpoint, Callback>(module, "Checkpoint")
      .def("__init__",
           [](Checkpoint* self, std::int64_t steps, std::int64_t epochs, double minutes, int keep) {
             new (self) Checkpoint({steps, epochs, minutes, keep});
           });
  bind_schedule(module);
}

}  // namespace stoker::python

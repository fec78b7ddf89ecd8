// Logged values, sinks and reports. `stoker._train.report` has the objects that these call.
#include "stoker/report/report.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/shared_ptr.h>

#include "convert/arrays.h"
#include "convert/errors.h"
#include "parts.h"
#include "report/log/hub.h"
#include "train/distributed/shared_history.h"
#include "train/learner.h"

namespace stoker::python {
namespace {

template <typename T>
using Named = nb::typed<nb::dict, nb::str, T>;

/// Unlike nanobind's own conversions, these two take names that are not UTF-8.
template <typename T, typename Value, typename Convert>
Named<T> to_dict(const std::map<std::string, Value>& values, const Convert& convert) {
  nb::dict result;
  for (const auto& [name, value] : values) {
    result[to_str(name)] = convert(value);
  }
  return nb::borrow<Named<T>>(result);
}

template <typename Convert>
auto from_dict(const nb::dict& values, const Convert& convert) {
  std::map<std::string, decltype(convert(nb::handle()))> result;
  for (const auto& [name, value] : values) {
    result[from_str(name)] = convert(value);
  }
  return result;
}

template <typename T>
Named<T> to_dict(const std::map<std::string, T>& values) {
  return to_dict<T>(values, [](const T& value) { return nb::cast(T(value)); });
}

template <typename T>
T cast_to(nb::handle value) {
  return nb::cast<T>(value);
}

Array own_array(nb::handle value) { return view_of(call(helper("to_array"), value)).copy(); }

class PythonSink final : public Sink {
 public:
  explicit PythonSink(nb::handle sink) : sink_(sink) {}

  void start(std::int64_t step) override {
    in_function([&] { sink_.call_method("start", step); });
  }
  /// With arrays of its own, since Python code cannot be asked to let go of them.
  void write(const LogRecord& record) override {
    LogRecord own = record;
    for (auto& [name, image] : own.images) {
      image = image.copy();
    }
    for (auto& [name, confusion] : own.confusions) {
      confusion.counts = confusion.counts.copy();
    }
    in_function([&] { sink_.call_method("write", std::move(own)); });
  }
  void flush() override {
    in_function([&] { sink_.call_method("flush"); });
  }

 private:
  WeakObject sink_;
};

void bind_values(nb::module_& module) {
  nb::class_<Histogram> histogram(
      module, "Histogram",
      "How an array's numbers are spread. Only `non_finite` counts the others.");
  histogram
      .def_static(
          "of",
          [](nb::handle values) {
            const Array array = view_of(call(helper("to_array"), values));
            const WithoutGil released;
            return Histogram::of(array);
          },
          "values"_a, "Counts `values`: an array, a tensor or a list of numbers.")
      .def_ro("edges", &Histogram::edges, "One more than there are bins, as in NumPy.")
      .def_ro("counts", &Histogram::counts)
      .def_ro("count", &Histogram::count)
      .def_ro("zeros", &Histogram::zeros)
      .def_ro("non_finite", &Histogram::non_finite)
      .def_ro("min", &Histogram::min)
      .def_ro("max", &Histogram::max)
      .def_ro("mean", &Histogram::mean)
      .def_ro("std", &Histogram::std);
  show_attributes(histogram, {"count", "min", "max", "mean", "std"});

  nb::class_<Confusion>(module, "Confusion", R"(A confusion matrix, for `Run.log_confusion`.

Args:
    classes: Their names.
    counts: A row for each true class, and a column for each predicted one.

Example:
    >>> matrix = stoker.Confusion(["cat", "dog"], np.array([[9, 1], [2, 8]])))")
      .def(
          "__init__",
          [](Confusion* self, const StrList& classes, nb::handle counts) {
            new (self) Confusion{from_strs(classes), own_array(counts)};
          },
          "classes"_a, "counts"_a)
      .def_prop_ro("classes", [](const Confusion& self) { return to_strs(self.classes); })
      .def_prop_ro(
          "counts", [](const Confusion& self) { return to_numpy(self.counts); },
          "A row for each true class, and a column for each predicted one.");
}

void make_record(LogRecord* self, std::int64_t step, std::int64_t epoch, double seconds,
                 const Named<double>& values, const Named<Histogram>& histograms,
                 const Named<nb::any>& images, const Named<nb::str>& texts,
                 const Named<Confusion>& confusions) {
  new (self) LogRecord{step,
                       epoch,
                       seconds,
                       from_dict(values, cast_to<double>),
                       from_dict(histograms, cast_to<Histogram>),
                       from_dict(images, own_array),
                       from_dict(texts, from_str),
                       from_dict(confusions, cast_to<Confusion>)};
}

using Pieces = nb::typed<nb::tuple, nb::bytes, nb::ellipsis>;

Pieces pickle_history(const History& history) {
  nb::list pieces;
  for_each_piece(history, [&](const Json& piece) {
    const std::vector<std::uint8_t> bytes = Json::to_cbor(piece);
    pieces.append(nb::bytes(bytes.data(), bytes.size()));
  });
  return nb::borrow<Pieces>(nb::tuple(pieces));
}

void unpickle_history(History* self, const Pieces& pieces) {
  History history;
  for (const nb::handle piece : pieces) {
    const auto bytes = nb::cast<nb::bytes>(piece);
    add_piece(history, Json::from_cbor(bytes.c_str(), bytes.c_str() + bytes.size()));
  }
  new (self) History(std::move(history));
}

void bind_history(nb::module_& module) {
  nb::class_<LogRecord> record(module, "LogRecord", R"(Values that were logged together.

Args:
    step, epoch, seconds: How far the run was.
    values, histograms, images, texts, confusions: What was logged, by name.

Example:
    >>> record = stoker.LogRecord(step=10, values={"loss": 0.5}))");
  record
      .def("__init__", make_record, "step"_a = 0, "epoch"_a = 0, "seconds"_a = 0.0,
           "values"_a = nb::dict(), "histograms"_a = nb::dict(), "images"_a = nb::dict(),
           "texts"_a = nb::dict(), "confusions"_a = nb::dict())
      .def_ro("step", &LogRecord::step, "How many steps had been taken.")
      .def_ro("epoch", &LogRecord::epoch, "The epoch of the last of them, from 0.")
      .def_ro("seconds", &LogRecord::seconds, "Training time so far.")
      .def_prop_ro("values", [](const LogRecord& self) { return to_dict(self.values); })
      .def_prop_ro("histograms", [](const LogRecord& self) { return to_dict(self.histograms); })
      .def_prop_ro(
          "images", [](const LogRecord& self) { return to_dict<nb::any>(self.images, to_numpy); },
          "uint8 arrays, height x width x channels.")
      .def_prop_ro("texts",
                   [](const LogRecord& self) { return to_dict<nb::str>(self.texts, to_str); })
      .def_prop_ro("confusions", [](const LogRecord& self) { return to_dict(self.confusions); });
  show_attributes(record, {"step", "epoch", "values"});
  nb::class_<History>(module, "History",
                      R"(The scalars that a run has logged, as `Trainer.fit` returns them.

Args:
    records: The LogRecords, in order.

Example:
    >>> losses = stoker.Trainer(learner, train, quiet=True).fit(epochs=2).values("loss"))")
      .def(nb::init<std::vector<LogRecord>>(), "records"_a)
      .def_prop_ro(
          "records",
          [](const History& self) { return std::vector(self.records.begin(), self.records.end()); },
          nb::rv_policy::move,
          "A new list of them all, which takes far more memory than the History.")
      .def("__getstate__", pickle_history)
      .def("__setstate__", unpickle_history)
      .def(
          "values",
          [](const History& self, const nb::str& name) { return self.values(from_str(name)); },
          "name"_a, "Every value logged under `name`.")
      .def(
          "last",
          [](const History& self, const nb::str& name) { return self.last(from_str(name)); },
          "name"_a, "The newest value of `name`, or None.")
      .def("__repr__", [](const History& self) {
        return nb::str("<History of {} records; the last holds {}>")
            .format(self.records.size(),
                    to_dict(self.records.empty() ? Metrics() : self.records.back().values));
      });
}

/// Lets outside tools check the run's files without a training loop around them.
struct LoneHub : History, Hub {
  LoneHub(const std::filesystem::path& run_dir, std::vector<std::shared_ptr<Sink>> sinks)
      : Hub(run_dir, std::move(sinks), *this) {}
};

void bind_hub(nb::module_& module) {
  nb::class_<LoneHub>(module, "Hub")
      .def(nb::init<std::filesystem::path, std::vector<std::shared_ptr<Sink>>>())
      .def("rewind", &Hub::rewind, ReleasesGil())
      .def("write", &Hub::write, ReleasesGil())
      .def("commit", &Hub::commit, ReleasesGil())
      .def("write_page", &Hub::write_page, ReleasesGil())
      .def("history", [](const LoneHub& self) -> History { return self; })
      .def(
          "show_inputs",
          [](LoneHub& self, const DataFlow& flow) {
            self.show_inputs(flow.epoch(0).loop()->next().value_or(Batch()), flow.classes());
          },
          ReleasesGil())
      .def("show_network",
           [](LoneHub& self, std::int64_t step, const nb::typed<nb::list, nb::any>& layers) {
             self.show_network(step, to_layers(layers));
           })
      .def("show_facts", [](LoneHub& self, const Named<nb::str>& facts) {
        self.show_facts(from_dict(facts, from_str));
      });
}

}  // namespace

void bind_report(nb::module_& module) {
  bind_values(module);
  bind_history(module);
  nb::class_<Sink>(module, "Sink", "Refers weakly to a stoker.Sink, which its owner must keep.")
      .def_static("of", [](nb::handle sink) -> std::shared_ptr<Sink> {
        return std::make_shared<PythonSink>(sink);
      });
  bind_hub(module);
  module.def("report", report, "run_dirs"_a, "output"_a, ReleasesGil());
}

}  // namespace stoker::python

// Prediction. `stoker._predict` has the objects that these call.
#include <nanobind/stl/shared_ptr.h>

#include "convert/errors.h"
#include "parts.h"
#include "predict/batcher.h"

namespace stoker::python {
namespace {

/// Needs the GIL. The core copies the result, which until then shares the model's arrays.
Batch call_model(const WeakObject& model, const Batch& batch) {
  return to_columns(call(model.get(), to_python(batch)));
}

/// For the caller's own thread, to which the model's exceptions pass as they are.
ModelFunction on_this_thread(nb::handle model) {
  return [weak = WeakObject(model)](const Batch& batch) {
    const WithGil gil;
    return call_model(weak, batch);
  };
}

nb::object gather(nb::handle model, const DataFlow& flow, const StrList& keep) {
  const ModelFunction function = on_this_thread(model);
  const PredictOptions options{from_strs(keep)};
  return to_python(without_gil([&] { return predict(function, flow, options); }));
}

void make_batcher(Batcher* self, nb::handle model, nb::handle deliver, std::int64_t max_batch_size,
                  double max_wait_seconds, std::int64_t max_queue,
                  const std::vector<OperationPointer>& operations) {
  const auto run_model = [weak = WeakObject(model)](const Batch& batch) {
    return in_function([&] { return call_model(weak, batch); });
  };
  const auto pass_on = [weak = WeakObject(deliver)](std::vector<Answer> answers) {
    const WithGil gil;
    try {
      call(weak.get(), nb::cast(std::move(answers)));
    } catch (nb::python_error& error) {
      if (is_main_thread()) {
        throw;
      }
      error.discard_as_unraisable("a stoker.Predictor");
    }
  };
  new (self) Batcher(run_model, pass_on,
                     {max_batch_size, max_wait_seconds, max_queue, shared_with_core(operations)});
}

void submit(Batcher& self, nb::handle flattened, std::int64_t ticket) {
  const Sample sample = to_columns(flattened);
  const WithoutGil released;
  self.submit(sample, std::make_shared<std::int64_t>(ticket));
}

}  // namespace

void bind_predict(nb::module_& module) {
  module.def("predict", gather, "model"_a, "flow"_a, "keep"_a);
  module.def("predict_batches", [](nb::handle model, const DataFlow& flow, const StrList& keep) {
    return to_loop(predict_batches(on_this_thread(model), flow, {from_strs(keep)}).loop());
  });

  nb::class_<Answer>(module, "Answer")
      .def_prop_ro(
          "ticket",
          [](const Answer& self) { return *static_cast<std::int64_t*>(self.ticket.get()); })
      .def("result", [](const Answer& self) {
        if (self.error) {
          std::rethrow_exception(self.error);
        }
        return to_python(self.result);
      });
  nb::class_<PredictorStats> stats(module, "PredictorStats", "What a Predictor has done so far.");
  stats.def_ro("requests", &PredictorStats::requests, "Those that have reached the queue.")
      .def_ro("waiting", &PredictorStats::waiting, "Those that are still in it.")
      .def_ro("batches", &PredictorStats::batches, "How often the model was called.");
  show_attributes(stats, {"requests", "waiting", "batches"});
  nb::class_<Batcher>(module, "Batcher")
      .def("__init__", make_batcher)
      .def("submit", submit)
      .def("close", &Batcher::close, ReleasesGil())
      .def("stats", &Batcher::stats, ReleasesGil());
}

}  // namespace stoker::python

// Python functions as stages. `stoker._workers.functions` has the objects that these call.
#include <nanobind/stl/shared_ptr.h>

#include "base/encoding/checksum.h"
#include "base/threads/host.h"
#include "base/values/objects.h"
#include "convert/arrays.h"
#include "convert/errors.h"
#include "convert/objects.h"
#include "data/executor/visit.h"
#include "data/stages/flat_map.h"
#include "foreign/local_runner.h"
#include "foreign/server.h"
#include "foreign/stages.h"
#include "foreign/worker_runner.h"
#include "parts.h"

namespace stoker::python {
namespace {

/// `stoker._base.randomness.Loan` for this thread's Visit, which ends with that. None outside of
/// one.
nb::object current_loan() {
  const Visit* visit = Visit::current();
  if (visit == nullptr) {
    return nb::none();
  }
  if (!visit->belongings()) {
    const std::shared_ptr<void> loan = share(call(helper("Loan")));
    visit->belongings() = {loan.get(), [loan](void* /*same*/) {
                             call_quietly([&] { call(shared_object(loan).attr("close")); });
                           }};
  }
  return shared_object(visit->belongings());
}

/// The same code serves in this process and in a worker.
Sample invoke(nb::handle functions, nb::handle loan, const foreign::Call& asked, Context& context) {
  nb::list samples;
  for (const Sample& sample : asked.samples) {
    samples.append(to_python(sample));
  }
  const Sample none;
  const Sample& first = asked.samples.empty() ? none : asked.samples.front();
  nb::list object_names;
  for (const Field& field : first.fields()) {
    if (field.kind == Kind::object) {
      object_names.append(to_str(field.name));
    }
  }
  const nb::object result = call(functions, asked.function, loan, asked.global_seed, samples,
                                 object_names, asked.index, asked.epoch, asked.seed);
  if (!nb::isinstance<nb::list>(result)) {
    return to_sample(result, context, first);
  }
  std::vector<Sample> results;  // Of a function for flat_map.
  Context own_memory;
  for (const nb::handle one : result) {
    results.push_back(to_sample(one, own_memory, first));
  }
  return gathered(std::move(results));
}

foreign::LocalFunctions local_functions(const WeakObject& functions, bool seeds) {
  return {[=](const foreign::Call& asked, Context& context) {
            return in_function([&] {
              return invoke(functions.get(), seeds ? current_loan() : nb::none(), asked, context);
            });
          },
          [=] { in_function([&] { functions.call_method("start"); }); }};
}

std::optional<foreign::Launch> launch_of(const WeakObject& functions,
                                         std::optional<std::uint64_t> known_hash) {
  const nb::object launch = functions.call_method("launch", known_hash);
  if (launch.is_none()) {
    return std::nullopt;
  }
  auto setup = std::make_shared<PrivateDescriptor>(nb::cast<int>(launch[2]));
  return foreign::Launch{from_strs(launch[0]), from_strs(launch[1]), std::move(setup),
                         nb::cast<std::uint64_t>(launch[3])};
}

std::shared_ptr<const foreign::Runner> runner_of(const WeakObject& functions, int threads,
                                                 int processes) {
  if (processes != 0) {
    return foreign::make_worker_runner(processes, [=](std::optional<std::uint64_t> known_hash) {
      return in_function([&] { return launch_of(functions, known_hash); });
    });
  }
  return foreign::make_local_runner(threads, local_functions(functions, /*seeds=*/threads == 0));
}

struct RunnerHandle {
  RunnerHandle(nb::handle functions, int threads, int processes)
      : runner(runner_of(WeakObject(functions), threads, processes)) {}

  std::shared_ptr<const foreign::Runner> runner;
};

class PythonPass {
 public:
  PythonPass(nb::handle pass, bool gives_batches) : pass_(pass), gives_batches_(gives_batches) {}
  PythonPass(const PythonPass&) = delete;
  PythonPass& operator=(const PythonPass&) = delete;
  ~PythonPass() {
    call_quietly([&] { pass_.call_method("close"); });
  }

  std::optional<Sample> next() const {
    if (const Visit* visit = Visit::current()) {
      visit->give_up_turn();  // A stream may wait for what another thread's flow gives.
    }
    const Visit::Call calling;
    const nb::object item = pass_.call_method("next", current_loan());
    if (item.is_none()) {
      return std::nullopt;
    }
    if (!gives_batches_) {
      Context context;
      return to_sample(item, context);
    }
    return ReadyBatch::of(to_object(item[0], false), nb::cast<std::int64_t>(item[1]));
  }

  std::string state() const { return from_str(pass_.call_method("state", current_loan())); }

 private:
  WeakObject pass_;
  bool gives_batches_;
};

/// With `gives_batches`, each item is a finished batch of any type, with its number of samples.
DataFlow from_passes(nb::handle passes, std::optional<std::int64_t> size, const StrList& classes,
                     bool gives_batches) {
  const auto factory = [=, weak = WeakObject(passes)](std::int64_t epoch, Random random,
                                                      const std::string& state) {
    const auto pass = in_function([&] {
      return std::make_shared<PythonPass>(
          weak.call_method("open", epoch, random.bits(), to_str(state)), gives_batches);
    });
    return StatefulPass{[pass] { return in_function([&] { return pass->next(); }); },
                        [pass] { return in_function([&] { return pass->state(); }); }};
  };
  const Affinity affinity =
      nb::cast<bool>(passes.attr("reads_ahead")) ? Affinity::epoch : Affinity::consumer;
  const DataFlow flow = from_iterable(factory, {size, from_strs(classes), affinity});
  const auto only = [](std::vector<Sample> items) { return std::move(items.front()); };
  return gives_batches ? flow.batch(1, {.collate = make_collator(only)}) : flow;
}

/// Answers one call, or returns false if there will be no more. What the function raises is left
/// to the caller, who must then answer with `fail`.
bool answer(foreign::Server& server, nb::handle functions) {
  const std::optional<foreign::Call> asked = without_gil([&] { return server.receive(); });
  if (asked) {
    if (const std::unique_ptr<PrivateDescriptor> setup = server.take_setup()) {
      call(functions.attr("load"), setup->get());
    }
    Context context;
    const nb::object loan = functions.attr("loan");
    const Sample result = invoke(functions, loan, *asked, context);
    // A worker is spared torch until a call imports it. That call is repeated with torch seeded.
    const bool repeats = nb::cast<bool>(call(loan.attr("has_missed_torch")));
    server.reply(repeats ? invoke(functions, loan, server.receive_again(), context) : result);
  }
  return asked.has_value();
}

}  // namespace

void bind_functions(nb::module_& module) {
  using foreign::Function;
  nb::class_<RunnerHandle>(module, "Runner").def(nb::init<nb::handle, int, int>());
  nb::class_<Function>(module, "Function")
      .def("__init__",
           [](Function* self, const RunnerHandle& runner, std::int64_t number, const nb::str& name,
              bool takes_random) {
             new (self) Function{runner.runner, number, from_str(name), takes_random};
           })
      .def("operation", &foreign::make_operation)
      .def(
          "filter",
          [](const Function& self, const DataFlow& flow, std::int64_t ordinal) {
            return flow.filter(foreign::make_predicate(self, ordinal));
          },
          ReleasesGil())
      .def("flat_map",
           [](const Function& self, const DataFlow& flow, std::int64_t ordinal) {
             return flat_mapped(flow, foreign::make_operation(self, ordinal));
           })
      .def(
          "collate",
          [](const Function& self, const DataFlow& flow, std::int64_t size, bool drop_last,
             std::optional<std::int64_t> max_tokens, const std::string& field) {
            return flow.batch(size, {.drop_last = drop_last,
                                     .collate = foreign::make_collator(self),
                                     .max_tokens = max_tokens,
                                     .token_field = field});
          },
          "flow"_a, "size"_a, "drop_last"_a, "max_tokens"_a.none(), "token_field"_a, ReleasesGil())
      .def("from_items", [](const Function& self, std::int64_t size, const StrList& classes,
                            bool is_plain, const nb::str& known_hash) {
        return foreign::from_items(
            self, {size, from_strs(classes), is_plain, fingerprint_of, from_str(known_hash)});
      });
  module.def("checksum", [](nb::handle array, std::uint64_t seed) {
    return checksum(view_of(array).bytes(), seed);
  });
  module.def("from_passes", from_passes, "passes"_a, "size"_a.none(), "classes"_a,
             "gives_batches"_a);

  nb::class_<foreign::Server>(module, "Server")
      .def(nb::init<const std::vector<int>&>())
      .def("answer", answer)
      .def("fail", [](foreign::Server& self, const nb::str& type, const nb::str& message,
                      const nb::bytes& cause) {
        self.reply(foreign::Failure{
            from_str(type), from_str(message), {.serialized = std::string(contents_of(cause))}});
      });
}

}  // namespace stoker::python

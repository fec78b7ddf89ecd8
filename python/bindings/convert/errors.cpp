#include "convert/errors.h"

#include "base/storage_fault.h"
#include "base/threads/host.h"
#include "convert/values.h"
#include "foreign/call.h"
#include "stoker/base/error.h"

namespace stoker::python {
namespace {

/// The exception, or its serialized form, that an error came from. None if there is none.
nb::object cause_of(const Error& error) {
  try {
    std::rethrow_if_nested(error);
  } catch (const foreign::Cause& cause) {
    return cause.object ? shared_object(cause.object) : to_bytes(cause.serialized);
  } catch (...) {  // NOLINT(bugprone-empty-catch)
    // The message has all that there is to say.
  }
  return nb::none();
}

void raise_object(const nb::object& exception) {
  PyErr_SetObject(exception.type().ptr(), exception.ptr());
}

void set_error(const char* type, const Error& error, int number = 0) {
  if (is_exiting() && !is_main_thread()) {
    PyErr_SetNone(PyExc_SystemExit);  // Ends a daemon thread quietly, as the exit soon would.
    return;
  }
  raise_object(call(helper("build_error"), type, to_str(error.what()), number, cause_of(error)));
}

void translate(const std::exception_ptr& thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Interrupted& interrupted) {
    if (interrupted.cause) {
      std::rethrow_exception(interrupted.cause);
    }
    set_error("UsageError", Error("the flow cannot go on, because the interpreter is exiting"));
  } catch (const Stopped& stopped) {
    raise_object(call(helper("stopped"), to_str(stopped.what()), stopped.signal()));
  } catch (const DataError& error) {
    set_error("DataError", error);
  } catch (const UsageError& error) {
    set_error("UsageError", error);
  } catch (const StorageFault& error) {
    set_error("StorageFault", error, error.code().value());
  } catch (const IoError& error) {
    set_error("IoError", error, error.code().value());
  } catch (const FunctionError& error) {
    set_error("FunctionError", error);
  } catch (const TrainingError& error) {
    set_error("TrainingError", error);
  } catch (const GroupError& error) {
    set_error("GroupError", error);
  } catch (const Error& error) {
    set_error("Error", error);
  }
}

}  // namespace

void translate_errors() {
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      translate(thrown);
    } catch (nb::python_error& error) {
      error.restore();
    }
  });
}

void call_quietly(const std::function<void()>& action) noexcept {
  try {
    const WithGil gil;
    const nb::error_scope pending;  // An exception may be on its way through the interpreter.
    try {
      action();
    } catch (const nb::python_error& error) {
      if (error.matches(PyExc_KeyboardInterrupt)) {
        PyErr_SetInterrupt();
      }
    }
  } catch (const Interrupted&) {  // NOLINT(bugprone-empty-catch)
    // The interpreter is exiting, or the object is gone.
  }
}

void rethrow_as_failure(const nb::python_error& error) {
  // Such as KeyboardInterrupt, in a flow without threads.
  if (is_main_thread() && !error.matches(PyExc_Exception)) {
    throw Interrupted{std::current_exception()};
  }
  const nb::object described = call(helper("describe_error"), error.value());
  const foreign::Failure failure{
      from_str(described[0]), from_str(described[1]), {.object = share(nb::borrow(error.value()))}};
  failure.raise();
}

}  // namespace stoker::python

#pragma once

#include <functional>

#include "convert/interpreter.h"

namespace stoker::python {

/// Turns the core's errors into the package's exceptions.
void translate_errors();

/// Throws what a flow's function has raised as the Error that the core expects. Call it while
/// handling `error`.
[[noreturn]] void rethrow_as_failure(const nb::python_error& error);

/// Runs `action`, which calls one of a flow's functions, with the GIL.
template <typename Action>
auto in_function(const Action& action) {
  const WithGil gil;
  try {
    return action();
  } catch (const nb::python_error& error) {
    rethrow_as_failure(error);
  }
}

/// The same for a destructor, which has nobody to tell of a failure. A Ctrl-C is raised later.
void call_quietly(const std::function<void()>& action) noexcept;

}  // namespace stoker::python

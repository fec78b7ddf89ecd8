#pragma once

#include <exception>
#include <new>
#include <string>

#include "base/storage_fault.h"
#include "base/threads/host.h"
#include "stoker/base/error.h"
#include "stoker/data/stage.h"

namespace stoker {

/// A worker process has died, which is no fault of any one sample.
class WorkerError : public FunctionError {
 public:
  using FunctionError::FunctionError;
};

/// Whether an error is the data's fault, so that its sample can be skipped.
inline bool is_bad_input(const Error& error) {
  return dynamic_cast<const DataError*>(&error) != nullptr ||
         (dynamic_cast<const IoError*>(&error) != nullptr &&
          dynamic_cast<const StorageFault*>(&error) == nullptr);
}

/// Rethrows the exception being handled with `place` in its message. One from a user's own code
/// becomes a FunctionError, which names `function_place` if there is one.
[[noreturn]] inline void rethrow_at(const std::string& place, std::string function_place = {}) {
  function_place = function_place.empty() ? place : function_place;
  try {
    throw;
  } catch (FunctionError& error) {
    error.add_place(function_place);
    throw;
  } catch (Error& error) {
    error.add_place(place);
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    std::throw_with_nested(FunctionError(function_place, ": ", error.what()));
  }
}

/// For a stage that waits or loops: throws Interrupted once nobody wants the result.
inline void check_wanted(const Context& context) {
  if (context.is_cancelled()) {
    throw Interrupted();
  }
  check_interrupt();
}

}  // namespace stoker

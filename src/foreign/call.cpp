#include "foreign/call.h"

#include <exception>

#include "base/threads/host.h"
#include "stoker/base/error.h"

namespace stoker::foreign {

void check_wanted(const Context& context) {
  if (context.is_cancelled()) {
    throw Interrupted();
  }
  check_interrupt();
}

void Failure::raise() const {
  try {
    throw Cause(cause);
  } catch (const Cause&) {
    if (type == "DataError") {
      std::throw_with_nested(DataError(message));
    }
    if (type == "IoError") {
      std::throw_with_nested(IoError(message));
    }
    if (type == "UsageError") {
      std::throw_with_nested(UsageError(message));
    }
    std::throw_with_nested(FunctionError(message));
  }
}

}  // namespace stoker::foreign

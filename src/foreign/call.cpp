#include "foreign/call.h"

#include <exception>

#include "base/storage_fault.h"

namespace stoker::foreign {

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
    if (type == "StorageFault") {
      std::throw_with_nested(StorageFault(message));
    }
    if (type == "UsageError") {
      std::throw_with_nested(UsageError(message));
    }
    std::throw_with_nested(FunctionError(message));
  }
}

}  // namespace stoker::foreign

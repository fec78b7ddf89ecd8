#include "cli/commands.h"
#include "stoker/base/error.h"

namespace stoker::cli {

void run_unpack(const UnpackArguments& /*arguments*/) {
  throw UsageError("this build has no unpack command");
}

}  // namespace stoker::cli

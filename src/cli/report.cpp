#include "cli/commands.h"
#include "stoker/base/error.h"

namespace stoker::cli {

void run_report(const ReportArguments& /*arguments*/) {
  throw UsageError("this build has no report command");
}

}  // namespace stoker::cli

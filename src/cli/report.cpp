#include "stoker/report/report.h"

#include <iostream>

#include "base/encoding/text.h"
#include "cli/commands.h"

namespace stoker::cli {

void run_report(const ReportArguments& arguments) {
  const std::filesystem::path page =
      report({arguments.runs.begin(), arguments.runs.end()}, arguments.output);
  std::cout << printable("Wrote " + page.string()) << "\n";
}

}  // namespace stoker::cli

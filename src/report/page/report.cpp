#include "stoker/report/report.h"

#include "base/encoding/text.h"
#include "base/lists.h"
#include "report/files/details_file.h"
#include "report/files/metrics_file.h"
#include "report/page/page.h"

namespace stoker {
namespace {

reporting::Digest read_run(const fs::path& folder) {
  check_present(folder);
  if (!is_present(folder / metrics_name)) {
    throw UsageError(folder.string(), ": this is not a run folder, since it has no ", metrics_name);
  }
  reporting::Digest digest;
  if (const fs::path details = folder / reporting::details_name; is_present(details)) {
    reporting::read_details(details, [&](Json entry) { digest.add_entry(std::move(entry)); });
  }
  read_metrics(folder / metrics_name, [&](const LogRecord& record) { digest.add_scalars(record); });
  return digest;
}

}  // namespace

fs::path report(const std::vector<fs::path>& run_dirs, const fs::path& output) {
  if (run_dirs.empty()) {
    throw UsageError("a report needs at least one run folder");
  }
  const std::vector<fs::path> folders = list_of(run_dirs, plain_path);
  fs::path path = output.empty() ? (folders.size() == 1 ? folders[0] : "") / reporting::page_name
                                 : plain_path(output);
  check_path(path);
  if (const std::string end = lower_case(path.extension().string());
      end != ".html" && end != ".htm") {
    throw UsageError(path.string(), ": the report is a web page, so its name must end in .html");
  }
  const std::vector<reporting::Digest> digests = list_of(folders, read_run);
  std::vector<reporting::ShownRun> runs;
  for (std::size_t index = 0; index < folders.size(); ++index) {
    runs.push_back({folders[index], &digests[index]});
  }
  replace_file(path, reporting::page_of(runs));
  return path;
}

}  // namespace stoker

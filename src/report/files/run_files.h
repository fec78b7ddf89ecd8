#pragma once

#include <cstdint>

#include "io/writing/uploads.h"
#include "report/files/details_file.h"
#include "report/files/event_file.h"
#include "report/files/metrics_file.h"
#include "report/page/digest.h"

namespace stoker::reporting {

/// The files in a run folder that hold what was logged. They are rewound together.
class RunFiles {
 public:
  /// Goes back to `mark`, as `Hub::rewind` says, and fills `history` with the scalars that stay.
  /// From then on, `uploads` stores the files unless it is null.
  RunFiles(const fs::path& folder, std::uint64_t mark, std::int64_t step, History& history,
           Uploads* uploads);

  void write(const LogRecord& record);
  /// For what is only on the page.
  void write_entry(Json entry);

  std::uint64_t commit();
  /// The page can be made again at any time, so a failure is only a warning.
  void write_page() const;

 private:
  fs::path folder_;
  Uploads* uploads_;
  DetailsFile details_;
  File metrics_;
  std::unique_ptr<EventFile> events_;
  Digest digest_;
};

}  // namespace stoker::reporting

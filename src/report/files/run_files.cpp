#include "report/files/run_files.h"

#include "report/files/entries.h"
#include "report/page/page.h"
#include "stoker/base/warning.h"

namespace stoker::reporting {

RunFiles::RunFiles(const fs::path& folder, std::uint64_t mark, std::int64_t step, History& history,
                   Uploads* uploads)
    : folder_(folder),
      uploads_(uploads),
      details_(folder / details_name),
      metrics_(folder / metrics_name, File::Mode::append) {
  const std::optional<Commit> commit =
      details_.rewind(mark, step, [&](Json entry) { digest_.add_entry(std::move(entry)); });
  history.records.clear();
  const auto keep = [&](const LogRecord& record) { history.records.push_back(record); };
  const auto size = commit ? std::optional(commit->metrics_size) : std::nullopt;
  metrics_.truncate(read_metrics(metrics_.path(), keep, size, step));
  const Commit kept = commit.value_or(Commit());
  events_ = std::make_unique<EventFile>(folder, kept.events_name, kept.events_size,
                                        commit && mark > 0 ? step + 1 : 0);
  sync_folder(folder);  // A commit syncs these files, but not their names.
  for (const LogRecord& record : history.records) {
    digest_.add_scalars(record);
    if (!commit) {
      events_->append(record);
    }
  }
  if (!commit) {
    warn(concat((folder / details_name).string(),
                ": lines were lost or changed, so of the steps up to ", step,
                " only the scalars are sure to be kept"));
  }
  if (uploads != nullptr) {
    for (File* file : {&details_.file(), &metrics_, &events_->file()}) {
      uploads->follow(*file);
    }
  }
  if (is_present(folder / page_name)) {
    write_page();
  }
}

void RunFiles::write(const LogRecord& record) {
  if (!record.values.empty()) {
    metrics_.write(bytes_of(metrics_line(record)));
    digest_.add_scalars(record);
  }
  events_->append(record);
  for (Json& entry : entries_of(record)) {
    write_entry(std::move(entry));
  }
}

void RunFiles::write_entry(Json entry) {
  details_.append(entry);
  digest_.add_entry(std::move(entry));
}

std::uint64_t RunFiles::commit() {
  metrics_.sync();
  return details_.commit({metrics_.size(), events_->name(), events_->commit()});
}

void RunFiles::write_page() const {
  UploadTask store = [path = folder_ / page_name, page = page_of({{folder_, &digest_}})] {
    try {
      replace_file(path, page);
    } catch (const IoError& error) {
      warn(concat("the report is not up to date: ", error.what()));
    }
  };
  uploads_ == nullptr ? store() : uploads_->add("page", std::move(store));
}

}  // namespace stoker::reporting

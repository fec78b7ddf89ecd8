#include "report/log/hub.h"

#include <algorithm>
#include <utility>

#include "report/files/entries.h"
#include "report/files/run_files.h"
#include "stoker/base/error.h"
#include "stoker/base/warning.h"

namespace stoker {
namespace {

void check_image(const std::string& name, const Array& image) {
  const Shape& shape = image.shape();
  if (image.dtype() != DType::uint8 || image.type().layout != Layout::row_major ||
      shape.rank() != 3 || shape[2] > 4 || shape.element_count() == 0) {
    throw UsageError("the image '", name, "' is ", image.type(),
                     ", but must be uint8, height x width x 1 to 4 channels");
  }
}

void check_confusion(const std::string& name, const Confusion& confusion) {
  const Shape& shape = confusion.counts.shape();
  if (confusion.counts.dtype() != DType::int64 || shape.rank() != 2 || shape[0] != shape[1] ||
      shape[0] == 0) {
    throw UsageError("the confusion matrix '", name, "' is ", confusion.counts.type(),
                     ", but must be int64 and square");
  }
  if (std::ranges::min(confusion.counts.values<std::int64_t>()) < 0) {
    throw UsageError("the confusion matrix '", name, "' has a negative count");
  }
  if (!confusion.classes.empty() && std::ssize(confusion.classes) != shape[0]) {
    throw UsageError("the confusion matrix '", name, "' has ", shape[0], " rows but ",
                     confusion.classes.size(), " class names");
  }
}

void check_histogram(const std::string& name, const Histogram& histogram) {
  const std::size_t bins = histogram.counts.size();
  if (histogram.edges.size() != (bins == 0 ? 0 : bins + 1) ||
      !std::ranges::is_sorted(histogram.edges)) {
    throw UsageError("the histogram '", name, "' needs increasing edges, one more than its ", bins,
                     " counts, and has ", histogram.edges.size());
  }
}

}  // namespace

void check_record(const LogRecord& record) {
  for (const auto& [name, value] : record.values) {
    if (is_reserved_name(name)) {
      throw UsageError("a logged value cannot be named '", name, "', which is reserved");
    }
  }
  for (const auto& [name, histogram] : record.histograms) {
    check_histogram(name, histogram);
  }
  for (const auto& [name, image] : record.images) {
    check_image(name, image);
  }
  for (const auto& [name, confusion] : record.confusions) {
    check_confusion(name, confusion);
  }
}

Hub::Hub(fs::path run_dir, std::vector<std::shared_ptr<Sink>> user_sinks, History& history,
         std::function<bool()> holds_folder, Uploads* uploads)
    : run_dir_(std::move(run_dir)),
      sinks_(std::move(user_sinks)),
      history_(history),
      holds_folder_(std::move(holds_folder)),
      uploads_(uploads) {}

Hub::~Hub() {
  try {
    if (needs_flush_) {
      flush_sinks();
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch)
    // Only an interrupt gets here, and the run that it would end is over.
  }
}

bool Hub::writes_files() {
  if (files_ && !holds_folder_()) {
    files_.reset();
  }
  return files_ != nullptr;
}

void Hub::call_sinks(std::string_view method, const std::function<void(Sink&)>& call) {
  for (std::size_t index = 0; index < sinks_.size(); ++index) {
    try {
      call(*sinks_[index]);
    } catch (const std::exception& error) {
      if (warned_.emplace(index, method).second) {
        warn(
            concat("sink ", index, " failed in `", method,
                   "`; the run goes on, and further failures there are not shown: ", error.what()));
      }
    }
  }
}

void Hub::flush_sinks() {
  needs_flush_ = false;
  call_sinks("flush", &Sink::flush);
}

void Hub::rewind(std::uint64_t mark, std::int64_t step) {
  if (!run_dir_.empty() && holds_folder_()) {
    create_folder(run_dir_);
    files_ = std::make_unique<reporting::RunFiles>(run_dir_, mark, step, history_, uploads_);
  }
  needs_flush_ = true;
  call_sinks("start", [&](Sink& sink) { sink.start(step); });
}

void Hub::write(const LogRecord& record) {
  if (record.empty()) {
    return;
  }
  check_record(record);
  if (writes_files()) {
    files_->write(record);
  }
  needs_flush_ = true;
  call_sinks("write", [&](Sink& sink) { sink.write(record); });
  if (!record.values.empty()) {
    history_.records.push_back(record);
  }
}

std::uint64_t Hub::commit() {
  flush_sinks();
  return writes_files() ? files_->commit() : 0;
}

void Hub::show_inputs(const Batch& batch, const std::vector<std::string>& classes) {
  if (writes_files() && !batch.fields().empty()) {
    files_->write_entry(reporting::inputs_entry(batch, classes));
  }
}

void Hub::show_network(std::int64_t step, const std::vector<Layer>& layers) {
  if (writes_files() && !layers.empty()) {
    files_->write_entry(reporting::network_entry(step, layers));
  }
}

void Hub::show_facts(const std::map<std::string, std::string>& facts) {
  if (writes_files()) {
    files_->write_entry({{"kind", "facts"}, {"facts", facts}});
  }
}

void Hub::write_page() {
  if (writes_files()) {
    files_->write_page();
  }
}

}  // namespace stoker

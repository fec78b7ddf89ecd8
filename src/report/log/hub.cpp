#include "report/log/hub.h"

#include <algorithm>
#include <utility>

#include "report/files/entries.h"
#include "report/files/run_files.h"
#include "report/log/user_sinks.h"
#include "stoker/base/error.h"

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

struct Hub::State {
  bool writes_files() {
    if (files && !holds_folder()) {
      files.reset();
    }
    return files != nullptr;
  }

  fs::path run_dir;
  reporting::UserSinks sinks;
  History& history;
  std::function<bool()> holds_folder;
  std::unique_ptr<reporting::RunFiles> files = {};
};

Hub::Hub(const fs::path& run_dir, std::vector<std::shared_ptr<Sink>> user_sinks, History& history,
         std::function<bool()> holds_folder)
    : state_(new State{run_dir, reporting::UserSinks(std::move(user_sinks)), history,
                       std::move(holds_folder)}) {}

Hub::~Hub() = default;

void Hub::rewind(std::uint64_t mark, std::int64_t step) {
  if (!state_->run_dir.empty() && state_->holds_folder()) {
    create_folder(state_->run_dir);
    state_->files =
        std::make_unique<reporting::RunFiles>(state_->run_dir, mark, step, state_->history);
  }
  state_->sinks.start(step);
}

void Hub::write(const LogRecord& record) {
  if (record.empty()) {
    return;
  }
  check_record(record);
  if (state_->writes_files()) {
    state_->files->write(record);
  }
  state_->sinks.write(record);
  if (!record.values.empty()) {
    state_->history.records.push_back(record);
  }
}

std::uint64_t Hub::commit() {
  state_->sinks.flush();
  return state_->writes_files() ? state_->files->commit() : 0;
}

void Hub::show_inputs(const Batch& batch, const std::vector<std::string>& classes) {
  if (state_->writes_files() && !batch.fields().empty()) {
    state_->files->write_entry(reporting::inputs_entry(batch, classes));
  }
}

void Hub::show_network(std::int64_t step, const std::vector<Layer>& layers) {
  if (state_->writes_files() && !layers.empty()) {
    state_->files->write_entry(reporting::network_entry(step, layers));
  }
}

void Hub::show_facts(const std::map<std::string, std::string>& facts) {
  if (state_->writes_files()) {
    state_->files->write_entry({{"kind", "facts"}, {"facts", facts}});
  }
}

void Hub::write_page() {
  if (state_->writes_files()) {
    state_->files->write_page();
  }
}

}  // namespace stoker

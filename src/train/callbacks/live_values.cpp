#include <charconv>
#include <thread>
#include <utility>

#include "base/encoding/text.h"
#include "base/encoding/text_decoder.h"
#include "group/exchange.h"
#include "io/file.h"
#include "stoker/base/error.h"
#include "stoker/base/warning.h"
#include "stoker/train/schedules.h"

namespace stoker {
namespace {

constexpr std::size_t max_file_size = 1 << 16;

std::string blank_form(const Run& run) {
  std::string text = "# To set a value, remove its # and save. It holds while its line is here.\n";
  for (const auto& [name, value] : run.values()) {
    text += concat("# ", name, ": ", format_exact(value), "\n");
  }
  return text;
}

std::string read_values(const fs::path& file) {
  return decode_start(read_start(file, max_file_size));
}

double number_in(std::string_view text) {
  double value = 0;
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, value);
  if (result.ec != std::errc() || result.ptr != end) {
    throw UsageError("'", text, "' is not a number");
  }
  return value;
}

}  // namespace

LiveValues::LiveValues(fs::path file) : given_file_(std::move(file)) {}

void LiveValues::before_run(Run& run) {
  if (given_file_.empty() && run.run_dir().empty()) {
    throw UsageError("LiveValues needs a file, or a run folder");
  }
  file_ = given_file_.empty() ? run.run_dir() / "values.txt" : plain_path(given_file_);
  if (run.group().rank() == 0 && !is_present(file_)) {
    replace_file(file_, blank_form(run));
  }
  text_.clear();
  held_.clear();
  next_text_ = {};
  read(run, /*waits=*/true);
}

void LiveValues::before_step(Run& run) {
  if (run.progress().seconds - read_at_seconds_ >= 1) {
    read(run, /*waits=*/run.group().rank() > 0 || !is_in_object_store(file_));
  }
  for (const auto& [name, value] : held_) {
    run.set_value(name, value);
  }
}

void LiveValues::after_run(Run& /*run*/) {
  if (next_text_.valid()) {
    next_text_.wait();
  }
}

// Returns what the last call has asked for, or else the text as it was, and asks again.
std::string LiveValues::fetch() {
  if (next_text_.valid() &&
      next_text_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
    return text_;
  }
  // Not by std::async, whose future would wait in its destructor, perhaps under Python's lock.
  std::packaged_task<std::string()> task([file = file_] { return read_values(file); });
  const std::shared_future<std::string> last = std::exchange(next_text_, task.get_future().share());
  std::thread(std::move(task)).detach();
  return last.valid() ? last.get() : text_;
}

// Nothing that a person does to the file may end the run.
void LiveValues::read(Run& run, bool waits) {
  read_at_seconds_ = run.progress().seconds;
  Parcel shared;
  try {
    if (run.group().rank() == 0) {
      shared.json = waits ? read_values(file_) : fetch();
    }
  } catch (const Error&) {
    shared.json = text_;  // Editors remove a file for a moment when they save it.
  }
  std::string text = broadcast_parcel(run.group(), shared).json;
  if (text == text_) {
    return;
  }
  text_ = std::move(text);
  std::map<std::string, double> held;
  int number = 0;
  for (const std::string_view line : split_lines(text_)) {
    ++number;
    try {
      take_line(run, trim(line.substr(0, line.find('#'))), held);
    } catch (const UsageError& error) {
      if (run.group().rank() == 0) {
        warn(concat(file_.string(), ", line ", number, " is ignored: ", error.what()));
      }
    }
  }
  for (const auto& [name, value] : held_) {
    if (!held.contains(name)) {
      run.announce(concat(file_.string(), " no longer holds ", name, "."));
    }
  }
  held_ = std::move(held);
}

void LiveValues::take_line(Run& run, std::string_view line,
                           std::map<std::string, double>& held) const {
  if (line.empty()) {
    return;
  }
  const std::size_t split = line.find_last_of(":=");
  if (split == std::string_view::npos) {
    throw UsageError("expected 'name: value'");
  }
  const std::string name(trim(line.substr(0, split)));
  const auto before = held_.find(name);
  if (before != held_.end()) {
    held.insert(*before);  // It stays if the new value is refused.
  }
  const double value = number_in(trim(line.substr(split + 1)));
  run.set_value(name, value);
  held[name] = value;
  if (before == held_.end() || before->second != value) {
    run.announce(concat(file_.string(), " holds ", name, " at ", format_exact(value),
                        ", from step ", format_count(run.progress().step + 1), "."));
  }
}

}  // namespace stoker

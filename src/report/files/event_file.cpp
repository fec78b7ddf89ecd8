// The field numbers are those of event.proto, summary.proto, histogram.proto and tensor.proto.
#include "report/files/event_file.h"

#include <protozero/pbf_writer.hpp>

#include <algorithm>
#include <chrono>

#include "base/encoding/checksum.h"
#include "base/encoding/text.h"
#include "report/log/valid_text.h"
#include "report/summaries/confusion.h"
#include "stoker/base/error.h"
#include "stoker/image/codec.h"

namespace stoker::reporting {
namespace {

using protozero::pbf_writer;

enum EventField { wall_time = 1, event_step = 2, file_version = 3, summary = 5, session_log = 7 };
enum ValueField { tag = 1, simple_value = 2, picture = 4, histo = 5, tensor = 8, metadata = 9 };

constexpr std::string_view name_start = "events.out.tfevents.";
constexpr std::string_view name_end = ".stoker";

double now() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

/// The time in the name of one of Stoker's event files. Other writers' files have none.
std::optional<std::int64_t> time_in(std::string_view name) {
  if (!name.starts_with(name_start) || !name.substr(name_start.size()).ends_with(name_end)) {
    return std::nullopt;
  }
  name.remove_suffix(name_end.size());
  return parse_integer(name.substr(name_start.size()));
}

/// Returns the next file's path. Readers go by the order of names, whatever the clock has done.
fs::path cut_back(const fs::path& folder, const std::string& kept_name, std::uint64_t kept_size) {
  const std::optional<std::int64_t> kept_time = time_in(kept_name);
  auto next_time = std::max(static_cast<std::int64_t>(now()), kept_time.value_or(0) + 1);
  for (const auto& [name, type] : list_folder(folder)) {
    const std::optional<std::int64_t> time = time_in(name);
    if (!time || time < kept_time) {
      continue;
    }
    next_time = std::max(next_time, *time + 1);
    File file(folder / name, File::Mode::append);
    file.truncate(time == kept_time ? std::min(kept_size, file.size()) : 0);
    file.sync();
    if (time != kept_time) {
      remove_quietly(folder / name);
    }
  }
  return folder / concat(name_start, next_time, name_end);
}

std::string event_at(std::int64_t step) {
  std::string event;
  pbf_writer writer(event);
  writer.add_double(wall_time, now());
  writer.add_int64(event_step, step);
  return event;
}

void add_histogram(pbf_writer& value, const Histogram& histogram) {
  const auto count = static_cast<double>(histogram.count);
  const std::vector<double> counts(histogram.counts.begin(), histogram.counts.end());
  pbf_writer message(value, histo);
  message.add_double(1, histogram.min);
  message.add_double(2, histogram.max);
  message.add_double(3, count);
  message.add_double(4, count * histogram.mean);
  message.add_double(5, count * (histogram.std * histogram.std + histogram.mean * histogram.mean));
  message.add_packed_double(6, histogram.edges.begin() + 1, histogram.edges.end());
  message.add_packed_double(7, counts.begin(), counts.end());
}

void add_image(pbf_writer& value, const Array& pixels) {
  pbf_writer message(value, picture);
  for (int axis = 0; axis < 3; ++axis) {
    message.add_int32(1 + axis, static_cast<std::int32_t>(pixels.shape()[axis]));
  }
  message.add_bytes(4, image::encode_png(pixels));
}

/// TensorBoard reads text as Markdown, so it goes in as a block of code.
void add_text(pbf_writer& value, const std::string& text) {
  constexpr int string_type = 7;
  const std::string valid = valid_text(text);
  std::string block;
  for (const std::string_view line : split_lines(valid)) {
    block.append("    ").append(line).append("\n");
  }
  {
    pbf_writer message(value, tensor);
    message.add_enum(1, string_type);
    message.add_bytes(8, block);
  }
  pbf_writer message(value, metadata);
  pbf_writer(message, 1).add_string(1, "text");
}

}  // namespace

EventFile::EventFile(const fs::path& folder, const std::string& kept_name, std::uint64_t kept_size,
                     std::int64_t first_step)
    : file_(cut_back(folder, kept_name, kept_size), File::Mode::create) {
  std::string event = event_at(0);
  pbf_writer(event).add_string(file_version, "brain.Event:2");
  write_event(event);

  // A first attempt needs this too, since one of the readers passes over the first that it sees.
  constexpr int start_status = 1;
  event = event_at(first_step);
  {
    pbf_writer writer(event);
    pbf_writer(writer, session_log).add_enum(1, start_status);
  }
  write_event(event);
}

void EventFile::append(const LogRecord& record) {
  std::string values;
  pbf_writer writer(values);
  const auto add = [&](const std::string& name, std::string_view kind, const auto& add_contents,
                       const auto& contents) {
    pbf_writer value(writer, 1);
    value.add_string(tag, tag_for(name, kind));
    add_contents(value, contents);
  };
  const auto add_scalar = [](pbf_writer& value, double number) {
    value.add_float(simple_value, static_cast<float>(number));
  };
  for (const auto& [name, number] : record.values) {
    add(name, "scalar", add_scalar, number);
  }
  for (const auto& [name, histogram] : record.histograms) {
    if (!histogram.counts.empty()) {
      add(name, "histogram", add_histogram, histogram);
    }
  }
  for (const auto& [name, pixels] : record.images) {
    add(name, "image", add_image, pixels);
  }
  for (const auto& [name, text] : record.texts) {
    add(name, "text", add_text, text);
  }
  for (const auto& [name, confusion] : record.confusions) {
    add(name, "image", add_image, confusion_picture(confusion));
    add(name + "/errors", "text", add_text, confusion_text(confusion));
  }
  std::string event = event_at(record.step);
  pbf_writer(event).add_message(summary, values);
  write_event(event);
}

std::uint64_t EventFile::commit() {
  file_.sync();
  return file_.size();
}

/// TensorBoard shows one kind of value under a tag, so a second kind gets a tag of its own.
std::string EventFile::tag_for(const std::string& name, std::string_view kind) {
  const std::string_view first = kinds_.try_emplace(name, kind).first->second;
  return first == kind ? valid_text(name) : concat(valid_text(name), "/", kind);
}

void EventFile::write_event(const std::string& event) {
  const std::uint64_t size = event.size();
  const std::uint32_t size_checksum = masked_crc32c(memory_of(&size));
  const std::uint32_t checksum = masked_crc32c(bytes_of(event));
  std::string framed(text_of(memory_of(&size)));
  framed.append(text_of(memory_of(&size_checksum)));
  framed.append(event).append(text_of(memory_of(&checksum)));
  file_.write(bytes_of(framed));
}

}  // namespace stoker::reporting

// Text with a sample on each line. Only the lines' offsets are kept in memory.
#include <algorithm>

#include "formats/files/file_marks.h"
#include "formats/text/text_file.h"
#include "formats/text/text_signs.h"

namespace stoker {
namespace {

class LineSource final : public Source {
 public:
  LineSource(fs::path path, std::string field, const std::string& encoding)
      : path_(std::move(path)),
        field_(std::move(field)),
        file_(open_text(path_, encoding)),
        starts_(find_line_starts(*file_)) {
    starts_.push_back(file_->size());
  }

  std::int64_t size() const override { return std::ssize(starts_) - 1; }

  Sample read(std::int64_t index, Context& /*context*/) const override {
    std::string line = read_piece(*file_, starts_[index], starts_.at(index + 1) - starts_[index]);
    line.resize(std::min({line.find('\n'), line.find('\r'), line.size()}));
    check_text_line(line);
    return {{field_, std::move(line), Kind::text}};
  }

  void will_read(std::int64_t begin, std::int64_t end) const override {
    file_->will_read(starts_.at(begin), starts_.at(end) - starts_[begin]);
  }

  std::string place(std::int64_t index) const override {
    return concat(path_.string(), ", line ", index + 1);
  }

  std::string fingerprint() const override {
    Hasher hasher;
    hasher.add(field_);
    mark_contents(hasher, *file_);
    return hasher.hex();
  }

  std::string stamp() const override {
    return stamp_of(fingerprint(), [this](const auto& visit) { visit(path_); });
  }

 private:
  fs::path path_;
  std::string field_;
  std::unique_ptr<File> file_;
  /// Where each line starts, and then the end of the file.
  std::vector<std::uint64_t> starts_;
};

}  // namespace

FormatReader text_format() {
  const auto read = [](const Candidate& file) {
    return with_place(file.path.string(), [&] {
      return flow_over<LineSource>(file.path, only_field_name(file.options, "text"),
                                   file.options.encoding);
    });
  };
  return {.name = Format::text,
          .options = {"fields", "encoding"},
          .fits = is_text,
          .read = read,
          .reason = "it is text, and neither a table nor a list",
          .fit = FormatReader::Fit::general};
}

}  // namespace stoker

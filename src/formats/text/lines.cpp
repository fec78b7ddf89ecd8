// Text with a sample on each line. Only the lines' offsets are kept in memory.
#include <algorithm>

#include "base/encoding/text_decoder.h"
#include "base/encoding/unicode.h"
#include "formats/files/file_marks.h"
#include "formats/text/list_signs.h"
#include "formats/text/text_file.h"

namespace stoker {
namespace {

class LineSource final : public Source {
 public:
  LineSource(fs::path path, std::string field, const std::string& encoding)
      : path_(std::move(path)),
        field_(std::move(field)),
        file_(open_text(path_, encoding)),
        starts_(find_line_starts(*file_)) {
    if (starts_.back() != file_->size()) {
      starts_.push_back(file_->size());
    }
  }

  std::int64_t size() const override { return std::ssize(starts_) - 1; }

  Sample read(std::int64_t index, Context& /*context*/) const override {
    std::string line = read_piece(*file_, starts_[index], starts_.at(index + 1) - starts_[index]);
    line.resize(line.find_last_not_of("\r\n") + 1);
    // On any line, since files are joined with `cat`.
    line.erase(0, line.starts_with(utf8_mark) ? utf8_mark.size() : 0);
    // Zero bytes are valid UTF-8, but are found in UTF-16 and in what is not text.
    if (const std::size_t valid = std::min(valid_utf8_size(line), line.find('\0'));
        valid < line.size()) {
      throw_undecodable("UTF-8", line.substr(valid));
    }
    return {{field_, std::move(line), Kind::text}};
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
  return {Format::text, FormatReader::files, {"fields", "encoding"}, is_text, read};
}

}  // namespace stoker
